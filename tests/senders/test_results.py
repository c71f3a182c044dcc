import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.auth.authorship import authorship_by
from spamd.auth.networks import Relays
from spamd.auth.results import trusted_checks
from spamd.config import Senders
from spamd.mail.domains import domain_of
from spamd.mail.facts import Authorship, AuthResult
from spamd.mail.identity import identify
from spamd.mail.read import read_excerpt
from tests.senders.mail import CLIENT, RELAY, STRANGER, forged, hop, proven, results, to, written

PASS = "dkim=pass header.d=bergwerk.example"
SPF = "spf=pass smtp.mailfrom=anna@bergwerk.example"


def found(message, client="", relays=(), removed=False):
    excerpt = read_excerpt(message)
    hosts = ("mx.example.org", "mx.provider.example", "mx.google.com")
    senders = Senders(trusted_authserv_ids=hosts, forged_results_removed=removed)
    border = Relays(relays).border_hop(excerpt, client)
    checks = trusted_checks(excerpt, border, senders, Relays(relays)) or []
    return border.address, checks, authorship_by(checks, excerpt)


def is_proven(message, **how):
    return found(message, **how)[2] is Authorship.PROVEN


def test_only_our_own_hosts_results_above_the_border_count():
    assert found(proven()) == (CLIENT, [AuthResult("dkim", "pass", "bergwerk.example")], "proven")
    assert found(forged()) == (STRANGER, [], "unproven")
    assert not is_proven(results(PASS, host="mx.example.org.evil.example") + hop() + written())
    assert not is_proven(results(PASS) + written())
    assert not is_proven(hop(STRANGER) + results(PASS) + hop() + written())


def test_the_mta_outranks_headers_that_do_not_name_its_client():
    assert found(proven(), client=STRANGER) == (STRANGER, [], "unproven")
    assert is_proven(proven(), client=f"::ffff:{CLIENT}")
    assert is_proven(proven(), client="127.0.0.1")


def test_a_private_client_is_a_stranger_unless_it_is_a_relay():
    through_nat = hop("172.17.0.1") + proven()
    assert found(through_nat) == ("", [], "unproven")
    assert is_proven(through_nat, relays=["172.17.0.0/16"])
    assert is_proven(results(PASS) + hop("172.17.0.1") + written())
    assert is_proven(hop("10.0.0.2", protocol="LMTP") + hop("127.0.0.1") + proven())


def test_results_below_our_received_header_count_only_where_forged_ones_are_removed():
    as_sendmail = hop() + results(PASS) + written()
    assert not is_proven(as_sendmail)
    assert is_proven(as_sendmail, removed=True)
    assert not is_proven(hop() + hop(STRANGER) + results(PASS) + written(), removed=True)


def test_a_forged_header_changes_neither_the_score_nor_the_identity(site):
    plain = results() + hop(STRANGER, name="host.evil.example") + written()
    assert site().check(forged()) == site().check(plain) != site().check(proven())
    assert identify(forged()) == identify(plain) == identify(proven())


def test_mail_that_fetchmail_pulled_in_is_read_at_the_providers_border():
    fetched = (
        hop("127.0.0.1", name="localhost")
        + hop("192.0.2.143", "home.example.org", "imap.provider.example", "IMAP (fetchmail-6.4)")
        + hop("10.1.1.1", "store.provider.example")
        + results(SPF, host="mx.provider.example")
        + hop(by="mx.provider.example")
    )
    assert found(fetched + written(), client="127.0.0.1")[::2] == (CLIENT, "proven")


def test_behind_a_relay_the_true_client_is_found_and_the_relays_spf_is_left_out():
    way = hop(RELAY) + hop("10.0.0.7", "out.relay.example") + hop(STRANGER, "in.relay.example")
    ours = results(SPF, "dmarc=pass header.from=bergwerk.example")
    assert found(ours + way + written())[::2] == (RELAY, "proven")
    assert found(ours + way + written(), RELAY, [RELAY]) == (STRANGER, [], "unproven")
    assert is_proven(results("spf=fail", PASS) + way + written(), relays=[RELAY])
    first_hand = hop(RELAY) + results(SPF, host="mx.provider.example") + hop()
    assert is_proven(first_hand + written(), relays=["192.0.2.0/24"])
    assert not is_proven(first_hand + written())
    # Naming our relay in a header of one's own leads no further.
    assert found(hop(STRANGER) + first_hand + written(), relays=[RELAY])[:2] == (STRANGER, [])


@pytest.mark.parametrize(
    ("clauses", "authorship"),
    [
        ("DKIM = Pass (2048-bit key; unprotected) header.i=@Mail.Bergwerk.example", "proven"),
        ('dkim/1=pass reason="good; very" header.d="bergwerk.example"', "proven"),
        ("spf=pass (a (nested) comment) smtp.mailfrom=bergwerk.example", "proven"),
        ("dmarc=pass (p=none dis=none) header.from=bergwerk.example", "proven"),
        (f"spf=fail smtp.mailfrom=a@bergwerk.example; {PASS}", "proven"),
        (f"{PASS}; dmarc=fail header.from=bergwerk.example", "unproven"),
        ("dkim=pass header.d=evil.example; arc=pass", "unproven"),
        ("dkim=pass header.d=evil.example header.i=@bergwerk.example", "unproven"),
        ("dkim=pass; spf=pass", "unproven"),
        ("dmarc=pass header.from=evil.example", "unproven"),
        (f'spf=none smtp.mailfrom="; {PASS} ;"@evil.example', "unproven"),
        (f'spf=none smtp.mailfrom="\\"; {PASS} ;"@evil.example', "unproven"),
        (f"spf=none (of x; {PASS} ) smtp.mailfrom=evil.example", "unproven"),
        ('spf=pass smtp.mailfrom="a@bergwerk.example "@evil.example', "unproven"),
        ("dkim=temperror header.d=bergwerk.example", "unknown"),
        ("dkim=temperror header.d=evil.example", "unproven"),
    ],
)
def test_what_results_prove(clauses, authorship):
    assert found(results(clauses) + hop() + written())[2] == authorship


def test_a_header_that_is_too_long_is_not_cut_into_another_domain():
    for length in range(3900, 3990):
        header = results(f"x={'y' * length}", f"{PASS}.evil.example")
        assert not is_proven(header + hop() + written())


def test_a_second_author_spoils_the_proof():
    above = results(PASS) + hop()
    assert not is_proven(above + written("anna@bergwerk.example, boss@example.org"))
    assert not is_proven(above + written(from_="x").replace(b"from-: x", b"From: boss@example.org"))


def test_an_unknown_result_is_no_evidence(site):
    unknown = results("dkim=temperror header.d=bergwerk.example") + hop() + written()
    assert site().check(unknown) == site(trusted_authserv_ids=[]).check(unknown)


@pytest.mark.parametrize(
    ("host", "domain"),
    [
        ("a@Mail.Example.co.uk.", "example.co.uk"),
        ("www.ibm.de", "ibm.de"),
        ("anna.github.io", "anna.github.io"),
        ("www.xn--bcher-kva.example", "bücher.example"),
        ("xn--bergwerk-.example", "xn--bergwerk-.example"),
        ("192.0.2.1", "192.0.2.1"),
        ("", ""),
    ],
)
def test_domains_are_read_by_the_public_suffix_list(host, domain):
    assert domain_of(host) == domain


def test_no_header_leaves_a_message_unscored(site):
    pipeline = site(allow=["bergwerk.example"], deny=["192.0.2.0/24"])
    pieces = st.sampled_from([*'()";=\\@<>., \0é', "dkim=pass", "header.d=", "xn--", "=?utf-8?q?"])
    texts = st.lists(pieces, max_size=20).map("".join)

    @settings(derandomize=True, max_examples=150, deadline=None, database=None)
    @given(texts, texts, texts)
    def scored(clauses, sender, reply):
        head = f"From: {sender}\r\nReply-To: {reply}\r\nIn-Reply-To: {reply}\r\n".encode()
        message = results(clauses) + hop() + head + written(text=f"\x7f\x85 http://{reply}")
        assert not pipeline.decide(to(sender=sender, client=reply), message).decision.unscored

    scored()


def test_gmails_results_below_its_own_hop_count_and_no_others():
    inside, google = b"Received: by 2002:a05:7300::1 with SMTP id 1\r\n", hop(by="mx.google.com")
    passed, failed = results(PASS, host="mx.google.com"), results("dkim=none", host="mx.google.com")
    assert is_proven(inside + google + passed + written())
    assert not is_proven(inside + google + failed + passed + written())
    assert not is_proven(hop() + passed + written())
    assert not is_proven(hop() + google + passed + written())
