import pytest

from spamd.delivery.commands import XFORWARD_NAMES, Forwarded, address_in, without_unoffered


@pytest.mark.parametrize(
    ("argument", "address"),
    [
        (b"FROM:<>", ""),
        (b"from: <a@example.org> SIZE=1", "a@example.org"),
        (b"TO:a@example.org NOTIFY=NEVER", "a@example.org"),
        (b'TO:<"a> SIZE=1"@example.org>', '"a> SIZE=1"@example.org'),
        (b"TO:<@relay.example:a@example.org>", "a@example.org"),
        ("TO:<büro@example.org>".encode(), "büro@example.org"),
        (b"TO:<", "<"),
        (b'TO:<a\\"b> "c"', 'a\\"b'),
    ],
)
def test_the_address_is_found(argument, address):
    assert address_in(argument) == address


def test_only_parameters_are_stripped():
    argument = b'FROM:<"a SIZE=2 b"@example.org> size=1 BODY=8BITMIME XNEW=1'
    assert without_unoffered(argument, {b"8BITMIME"}) == argument.replace(b" size=1", b"")


def test_xforward_is_decoded_for_us_and_passed_on_within_the_line_limit():
    forwarded = Forwarded()
    assert forwarded.update(b"addr=IPV6:2001:db8::1 IDENT=[UNAVAILABLE] NAME=" + b"n" * 255)
    assert forwarded.update(b"HELO=" + b"h" * 255)
    assert (forwarded.client, forwarded.queue_id) == ("2001:db8::1", "")
    assert [len(line) <= 510 for line in forwarded.commands(XFORWARD_NAMES)] == [True, True]
    assert forwarded.commands([b"ADDR"]) == [b"XFORWARD ADDR=IPV6:2001:db8::1"]
    assert not forwarded.update(b"IDENT=A OTHER=1")
    assert forwarded.update(b"IDENT=A+2BB")
    assert forwarded.queue_id == "A+B"
