import pytest

from spamd.errors import ConfigError
from spamd.model.labels import Label
from spamd.types import LabelledMessage
from testkit.letters import spam
from tests.senders.mail import ANNA, BOB, CLIENT, RELAY, STRANGER, forged, hop, proven, to, written


def verdicts(pipeline, message, *recipients, **envelope):
    return [
        decision.summary
        for decision in pipeline.decide(to(*recipients, **envelope), message).decisions
    ]


@pytest.mark.parametrize(
    "entry",
    [
        "Anna@Bergwerk.example",
        "bergwerk.example",
        "@bergwerk.example",
        "*@bergwerk.example",
        CLIENT,
    ],
)
def test_an_allowed_sender_passes_and_a_forger_gains_nothing(site, entry):
    plain, pipeline = site(), site(allow=[entry])
    assert verdicts(plain, proven(like=spam)) == ["spam"]
    assert verdicts(pipeline, proven(like=spam)) == ["ham"]
    assert len({one.check(forged(like=spam), BOB).log_odds for one in (pipeline, plain)}) == 1
    assert verdicts(pipeline, forged(like=spam)) == ["spam"]
    assert "allow list" in pipeline.explain(proven(like=spam)).clues[0].text


def test_a_domain_takes_in_its_subdomains_and_no_other(site):
    pipeline = site(allow=["bergwerk.example", "bücher.example"])
    for host, verdict in [
        ("mail.bergwerk.example", "ham"),
        ("xn--bcher-kva.example", "ham"),
        ("notbergwerk.example", "spam"),
        ("bergwerk.example.evil.example", "spam"),
    ]:
        assert verdicts(pipeline, proven(f"a@{host}", like=spam)) == [verdict], host


def test_an_allowed_network_is_the_true_clients(site):
    pipeline = site(allow=["203.0.113.0/24", "127.0.0.1"], relays=[RELAY])
    letter = written(like=spam)
    assert verdicts(pipeline, hop(RELAY) + hop() + letter, client=RELAY) == ["ham"]
    assert verdicts(pipeline, hop(STRANGER) + hop() + letter, client=STRANGER) == ["spam"]
    assert verdicts(pipeline, hop(STRANGER) + letter, client="127.0.0.1") == ["spam"]


@pytest.mark.parametrize("entry", ["anna@bergwerk.example", "bounces.example", "203.0.113.0/24"])
def test_denied_mail_is_tagged_or_refused_where_that_is_allowed(site, entry):
    pipeline, message, sender = site(deny=[entry], relays=[RELAY]), proven(), "x@a.bounces.example"
    assert verdicts(pipeline, message, sender=sender) == ["spam"]
    for _ in range(150):  # never spared by lot
        assert verdicts(pipeline, message, sender=sender, may_refuse=True) == ["reject"]
    assert verdicts(pipeline, message, "postmaster", sender=sender, may_refuse=True) == ["spam"]
    relayed = hop(RELAY) + message
    assert verdicts(pipeline, relayed, sender=sender, client=RELAY, may_refuse=True) == ["spam"]


def test_a_denial_needs_no_training_and_outranks_it(site):
    assert verdicts(site({"database": "new.db"}, deny=["bergwerk.example"]), proven()) == ["spam"]
    pipeline = site(deny=["bergwerk.example"])
    pipeline.trainer.add_labels([LabelledMessage(proven(), Label.HAM, BOB)])
    assert verdicts(pipeline, proven()) == ["spam"]


def test_the_nearest_list_and_then_the_most_exact_entry_decide(site):
    users = {
        "Bob@example.org": {"allow": ["bergwerk.example"]},
        "@example.net": {"deny": ["anna@bergwerk.example"]},
    }
    pipeline = site(deny=["bergwerk.example"], allow=["anna@bergwerk.example"], users=users)
    readers = "bob+tag@example.org", "eve@example.net", "eve@example.org"
    assert verdicts(pipeline, proven(ANNA), *readers) == ["ham", "spam", "ham"]
    assert verdicts(pipeline, proven("ulf@bergwerk.example"), *readers) == ["ham", "spam", "spam"]


@pytest.mark.parametrize(
    ("senders", "complaint"),
    [
        ({"allow": ["anna berg"]}, r"senders.allow\[0\]: 'anna berg' is not an address, a domain"),
        ({"allow": ["*"]}, "is not an address, a domain"),
        ({"deny": ["a.example", "192.0.2.300"]}, r"deny\[1\]: '192.0.2.300' is not an address or"),
        ({"users": {"bob": {"deny": ["anna@"]}}}, r"senders.users.bob.deny\[0\]"),
        ({"nameservers": ["dns.example"]}, "is not an IP address"),
        ({"link_lists": ["https://bl.example"]}, "is not a DNS zone"),
        ({"trusted_authserv_ids": ["a.example b.example"]}, "is not one name"),
    ],
)
def test_a_bad_entry_is_named(site, senders, complaint):
    with pytest.raises(ConfigError, match=complaint):
        site(**senders)
