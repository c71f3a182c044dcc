import asyncio

import pytest

from spamd.config import Senders, Settings
from spamd.config.settings import Users
from spamd.mail.headers import READ_LIMIT
from spamd.pipeline import Pipeline
from testkit.dns import FAIL, HANG, arc_sealed, signed
from tests.senders.mail import CLIENT, RELAY, STRANGER, hop, proven, to, written

HOME = "bergwerk.example"


@pytest.fixture
def ask(dns, tmp_path):
    """Makes a function from a message and its envelope to the facts."""

    def asker(**senders):
        senders = Senders(**{"verify": True, "nameservers": (dns.address,)} | senders)
        users = Users(opt_out=("carol@example.org",))
        settings = Settings(database=tmp_path / "none", senders=senders, users=users)
        pipeline = Pipeline(settings, in_memory=True)

        def facts(message, client=CLIENT, sender=f"anna@{HOME}", recipients=(), **envelope):
            envelope = to(*recipients, client=client, sender=sender, **envelope)
            result = asyncio.run(pipeline.decide_in_turn(envelope, hop(client) + message))
            return result.message and result.message.excerpt.facts

        return facts

    return asker


def said(facts):
    return " ".join([facts.authorship, *(f"{one.method}={one.result}" for one in facts.checks)])


@pytest.mark.parametrize("algorithm", [b"ed25519-sha256", b"rsa-sha256"])
@pytest.mark.parametrize("form", [b"simple", b"relaxed"])
def test_signed_mail_from_its_own_server(ask, algorithm, form):
    letter = written(text="Wide  \t gaps   \r\n\r\n")
    message = signed(letter, HOME, algorithm, canonicalize=(form, form))
    assert said(ask()(message)) == "proven spf=pass dkim=pass dmarc=pass"
    assert said(ask()(message.replace(b"\r\n", b"\n"))) == "proven spf=pass dkim=pass dmarc=pass"
    assert said(ask()(message + b"More\r\n", STRANGER)) == "unproven spf=fail dkim=fail dmarc=fail"


def test_a_forger_with_a_domain_of_their_own_proves_only_that(ask, dns):
    dns.publish_keys("evil.example")
    dns.add("evil.example", "TXT", "v=spf1 +all")
    facts = ask()(signed(written(), "evil.example"), STRANGER, "x@evil.example")
    assert said(facts) == "unproven spf=pass dkim=pass dmarc=fail"


def test_forwarded_mail_is_proven_by_its_signature(ask):
    forwarded = hop(by="forwarder.example") + signed(written(), HOME)
    assert said(ask()(forwarded, RELAY)) == "proven spf=fail dkim=pass dmarc=pass"


@pytest.mark.parametrize("sender", [f"anna@{HOME}", f"SRS0=hH=7T={HOME}=anna@relay.example"])
def test_spf_is_about_the_client_behind_our_relay(ask, sender):
    facts = ask(relays=(RELAY,))(hop(by="relay.example") + written(), RELAY, sender)
    assert (facts.client, said(facts)) == (CLIENT, "proven spf=pass dmarc=pass")


def test_fetchmail_is_not_taken_for_the_client(ask):
    way = hop("192.0.2.143", protocol="POP3 (fetchmail-6.4)") + hop(by="mx.provider.example")
    facts = ask()(way + written(), "127.0.0.1")
    assert (facts.client, said(facts)) == (CLIENT, "proven spf=pass dmarc=pass")


def test_a_list_that_rewrites_from_is_proven_as_itself(ask, dns):
    dns.publish_keys("lists.example")
    rewritten = signed(written(), HOME).replace(f"<anna@{HOME}>".encode(), b"<choir@lists.example>")
    post = arc_sealed(signed(rewritten + b"-- \r\nChoir\r\n", "lists.example"), "lists.example")
    facts = ask()(post, RELAY, "bounces@lists.example")
    assert said(facts) == "proven spf=none dkim=pass dkim=fail arc=pass dmarc=none"
    assert "arc=fail" in said(ask()(post + b"More\r\n", RELAY))


def test_a_bounce_is_checked_by_its_helo(ask, dns):
    dns.add(f"out.{HOME}", "TXT", "v=spf1 a -all")
    assert said(ask()(written(), sender="")) == "proven spf=pass dmarc=pass"


def test_a_subdomain_falls_under_its_parents_policy_which_may_be_strict(ask, dns):
    message = signed(written(f"anna@mail.{HOME}"), HOME)
    assert said(ask()(message, STRANGER)) == "proven spf=fail dkim=pass dmarc=pass"
    dns.zone[f"_dmarc.{HOME}"] = {"TXT": ['"v=DMARC1; p=reject; adkim=s"']}
    assert said(ask()(message, STRANGER)) == "unproven spf=fail dkim=pass dmarc=fail"


def test_weak_signatures_prove_nothing(ask):
    partly = signed(written(), HOME, length=True)
    assert ask()(partly, STRANGER).authorship == "proven"
    for message in (partly + b"Pay now\r\n", signed(written(), HOME, b"rsa-sha1")):
        assert said(ask()(message, STRANGER)) == "unproven spf=fail dkim=policy dmarc=fail"


@pytest.mark.parametrize("trouble", [HANG, FAIL])
def test_a_resolver_that_hangs_or_fails_leaves_everything_unknown(ask, dns, trouble):
    dns.zone = {"*": trouble}
    facts = ask(dns_seconds=0.3, client_lists=("bl.example",))(signed(written(), HOME))
    assert said(facts) == "unknown spf=temperror dkim=temperror dmarc=temperror"
    assert not facts.listings


def test_a_forgers_slow_dns_hides_nothing(ask, dns):
    dns.zone["ed._domainkey.slow.example"] = dns.zone["slow.example"] = HANG
    facts, forged, true = ask(dns_seconds=1), written(), signed(written(), HOME)
    for _ in range(8):
        forged, true = signed(forged, "slow.example"), signed(true, "slow.example")
    assert facts(forged, STRANGER, "x@slow.example").authorship == "unproven"
    assert facts(true, STRANGER, "x@slow.example").authorship == "proven"


@pytest.mark.parametrize(
    "signature",
    ["", f"v=1; d={HOME}; s=é", f"d={HOME}; b" + " " * 3000 + "x", f"d={HOME}; h=" + " " * 70_000],
    ids=["empty", "8bit", "padded", "huge"],
)
def test_a_malformed_signature_is_no_proof(ask, signature):
    message = f"DKIM-Signature: {signature}\r\n".encode() + written()
    assert ask()(message, STRANGER).authorship == "unproven"


@pytest.mark.parametrize(
    "tail",
    ["\r\nFrom x\r\n" + " \r\n" * 50 + " y", ":a" * 600 + "\r\nX:" * 600],
    ids=["folded from line", "names times headers"],
)
def test_a_signature_that_is_built_to_be_slow_is_not_tried(ask, tail):
    message = f"DKIM-Signature: v=1; d={HOME}; h=from{tail}\r\n".encode() + written()
    assert "dkim=policy" in said(ask()(message, STRANGER))


def test_a_key_with_a_huge_exponent_is_not_used(ask, monkeypatch):
    message = signed(written(), HOME, b"rsa-sha256")
    monkeypatch.setattr("spamd.auth.signatures._EXPONENT_BITS", 16)
    assert "dkim=permerror" in said(ask()(message))


@pytest.mark.parametrize("text", ["", "\r\n \t\r\n", " a \t b\t\r\n\r\n \r\n", "a \r \r\nb "])
def test_a_relaxed_body_is_read_as_its_signer_read_it(ask, text):
    letter = written().partition(b"\r\n\r\n")[0] + b"\r\n\r\n" + text.encode()
    assert "dkim=pass" in said(ask()(signed(letter, HOME, canonicalize=(b"relaxed", b"relaxed"))))


def test_a_link_without_a_domain_turns_no_check_off(ask):
    facts = ask(link_lists=("uri.example",))(written(text="See http://../ now"), STRANGER)
    assert said(facts) == "unproven spf=fail dmarc=fail"


def test_a_body_of_blanks_is_verified_and_one_that_is_cut_short_is_unknown(ask):
    message = signed(written(text="a b\r\n"), HOME, canonicalize=(b"relaxed", b"relaxed"))
    assert "dkim=pass" in said(ask()(message.replace(b"a b\r\n", b"a" + b" " * 10**6 + b"b\r\n")))
    assert ask()(message + b"x" * READ_LIMIT, STRANGER).authorship == "unknown"


def test_answers_are_cached_for_their_time_to_live(ask, dns):
    facts, message = ask(client_lists=("bl.example",)), signed(written(), HOME)
    first, asked = facts(message), len(dns.asked)
    assert facts(message) == first and len(dns.asked) == asked > 0
    dns.ttl, facts = 0, ask()
    assert facts(message).authorship == "proven"
    del dns.zone[f"ed._domainkey.{HOME}"]
    assert "dkim=fail" in said(facts(message))


def test_nothing_is_asked_about_mail_that_is_checked_already_or_not_scored(ask, dns):
    facts = ask(trusted_authserv_ids=("mx.example.org",))
    assert said(facts(proven(), "127.0.0.1")) == "proven dkim=pass"
    assert facts(written(), own=True) is facts(written(), recipients=["carol@example.org"]) is None
    assert said(ask(verify=False)(written())) == "unknown"
    assert not dns.asked


def test_lists_are_asked_about_the_true_client_and_each_link_domain(ask, dns):
    zone = "k3y0123456789abcdefghijk.bl.example"
    dns.add(f"66.100.51.198.{zone}", "A", "127.0.0.4")
    dns.add("1." + "0." * 23 + f"8.b.d.0.1.0.0.2.{zone}", "A", "127.0.0.2")
    dns.add("pills.co.uk.uri.example", "A", "127.0.1.2")
    facts = ask(verify=False, client_lists=(zone,), link_lists=("uri.example",), relays=(RELAY,))
    text = "http://www.pills.co.uk/a http://192.0.2.1/ https://fine.example/"
    assert facts(hop(STRANGER) + written(text=text), RELAY).listings == [
        "client-listed:bl.example",
        "client-listed:bl.example=127.0.0.4",
        "link-listed:uri.example",
        "link-listed:uri.example=127.0.1.2",
    ]
    assert len(dns.asked) == 3
    assert facts(written(), "2001:db8::1").listings
    assert not facts(written(), "10.0.0.1").listings and len(dns.asked) == 4


@pytest.mark.parametrize("code", ["127.0.0.1", "127.0.0.255", "127.255.255.254", "192.0.2.80"])
def test_a_lists_refusal_is_logged_and_is_no_listing(ask, dns, code, caplog):
    dns.add("9.113.0.203.bl.example", "A", code)
    assert ask(verify=False, client_lists=("bl.example",))(written()).listings == []
    assert dns.asked == ["9.113.0.203.bl.example"]
    assert f"bl.example refuses our queries ({code})" in caplog.text


def test_dmarc_is_unknown_where_spf_could_not_be_checked(dns, tmp_path):
    senders = Senders(verify=True, nameservers=(dns.address,))
    pipeline = Pipeline(Settings(database=tmp_path / "none", senders=senders), in_memory=True)
    as_over_spamc = asyncio.run(pipeline.decide_in_turn(to(), hop() + written()))
    assert said(as_over_spamc.message.excerpt.facts) == "unknown spf=temperror dmarc=temperror"
