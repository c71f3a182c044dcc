from msgspec.structs import replace

from spamd.config.outbound import Outbound, OwnLimits
from spamd.types import Envelope
from testkit.letters import wrapping
from testkit.post import in_memory
from testkit.scams import of_kind

ANNA = "anna@example.org"
SCAMS = of_kind("scam", ANNA)
SUBMITTED = Envelope(ANNA, client="192.0.2.7", own=True, login=ANNA, may_defer=True)


def send(site, message, *recipients, envelope=SUBMITTED):
    return site.decide(replace(envelope, recipients=recipients), message)


def passed(site, messages, envelope=SUBMITTED):
    """Each goes to a new stranger."""
    sent = (
        send(site, one, f"{n}@far.example", envelope=envelope) for n, one in enumerate(messages)
    )
    return sum(not result.deferral for result in sent)


def test_a_run_of_spam_is_stopped_and_so_is_the_accounts_other_mail():
    site = in_memory()
    assert passed(site, SCAMS) < 20
    letter = of_kind("personal", ANNA)[0]
    assert send(site, letter, "friend@example.net").deferral == "stopped"
    assert passed(site, [letter], replace(SUBMITTED, login="bob@example.org")) == 1


def test_one_text_is_stopped_only_if_it_is_beyond_doubt():
    by_score = sorted(SCAMS, key=lambda one: send(in_memory(), one, ANNA).decision.log_odds)
    assert passed(in_memory(), by_score[-1:] * 30) < 20
    for mailing in of_kind("newsletter", ANNA)[:6]:
        assert (
            passed(
                in_memory(),
                [mailing.replace(b"\r\n\r\n", b"\r\n\r\nDear %d, " % n, 1) for n in range(30)],
            )
            == 30
        )


def test_ordinary_mail_and_spam_reports_go_on():
    site, letters = in_memory(), of_kind("personal", ANNA) * 3
    assert passed(site, letters) == len(letters)
    for number, scam in enumerate(SCAMS):
        assert not send(site, wrapping(scam), f"abuse@host{number}.example").deferral
        assert not send(site, scam, "helpdesk@provider.example").deferral


def test_own_mail_is_not_marked_or_kept_and_spam_makes_no_correspondent():
    site = in_memory()
    result = send(site, max(SCAMS, key=lambda one: site.check(one).log_odds), "a@far.example")
    assert result.decision.log_odds > 3 and not (result.message or result.sent)
    assert not site.marks(result).fields


def test_local_pickup_is_only_reported():
    site = in_memory()
    assert passed(site, SCAMS, replace(SUBMITTED, login="", may_defer=False)) == len(SCAMS)
    assert [(one.user, one.enforced) for one in site.outgoing.stops()] == [(ANNA, False)]


def test_limits_by_user():
    users = {ANNA: OwnLimits(messages_an_hour=0, recipients_an_hour=3, stop_spam=False)}
    site, letter = in_memory(outbound=Outbound(messages_an_hour=2, users=users)), SCAMS[0]
    assert passed(site, [letter] * 9, replace(SUBMITTED, login="bob@example.org")) == 2
    assert not send(site, letter, *"abcd").deferral
    assert send(site, letter, "a").deferral == "over-limit"
    assert passed(in_memory(outbound=Outbound(stop_spam=False)), SCAMS) == len(SCAMS)
