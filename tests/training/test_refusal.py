import random

import pytest
from msgspec.structs import replace

from spamd.cli.commands.demo import SAMPLES
from spamd.config import Senders
from spamd.decision import Action
from spamd.model import refusal
from spamd.model.labels import Label, Source
from spamd.policy.order import GTUBE
from spamd.types import Envelope, LabelledMessage
from testkit.letters import ham, spam
from testkit.post import founding, in_memory

BEFORE_QUEUE = Envelope("a@example.com", ("bob@example.org",), "203.0.113.9", may_refuse=True)


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(refusal, "HAM_NEEDED", 50)
    monkeypatch.setattr(random, "random", lambda: 0.5)
    return in_memory(founding(60), senders=Senders(relays=("192.0.2.0/24",)))


def action(site, message, envelope=BEFORE_QUEUE):
    return site.decide(envelope, message).decision.action


def test_plain_spam_is_refused_once_enough_good_mail_has_been_scored(site):
    assert action(site, spam(100)) is Action.REJECT
    assert action(in_memory(founding(40)), spam(100)) is Action.TAG


@pytest.mark.parametrize(
    "envelope",
    [
        Envelope("a@example.com", ("bob@example.org",)),
        Envelope("a@example.com", ("Postmaster@example.org",), may_refuse=True),
        Envelope("a@example.com", ("abuse+x@example.org",), may_refuse=True),
        Envelope("a@example.com", ("bob@example.org",), "192.0.2.7", may_refuse=True),
    ],
)
def test_some_mail_is_only_ever_tagged(site, envelope):
    assert action(site, spam(100), envelope) is Action.TAG


def test_a_users_own_lessons_tag_and_never_refuse(site):
    site.trainer.add_labels(
        LabelledMessage(ham(n), Label.SPAM, "bob@example.org", Source.MOVE) for n in range(100, 110)
    )
    assert action(site, ham(100)) is action(site, ham(200)) is Action.TAG


def test_good_mail_that_scored_high_lifts_the_floor_at_once(site):
    site.trainer.add_labels([LabelledMessage(spam(101), Label.HAM, "ann", Source.MOVE)])
    assert action(site, spam(100)) is Action.TAG


@pytest.mark.parametrize(("highest", "floor"), [(-3.2, 12), (3.2, 12), (8, 14)])
def test_easy_good_mail_never_brings_the_floor_within_reach_of_hard_good_mail(highest, floor):
    assert refusal.floor_above(highest) == floor


def test_the_test_string_is_never_sampled(site, monkeypatch):
    monkeypatch.setattr(random, "random", lambda: 0.0)
    result = site.decide(BEFORE_QUEUE, ham(100) + GTUBE.encode())
    assert (result.decision.exemption, result.decision.action) == ("", Action.REJECT)


def test_a_sampled_message_is_tagged_and_its_rescue_suspends_refusing(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(random, "random", lambda: 0.0)
        result = site.decide(BEFORE_QUEUE, spam(101))
    assert (result.decision.exemption, result.decision.action) == ("sampled", Action.TAG)
    site.record(result, "delivered")
    for name in ("_MARGIN", "_LOWEST_FLOOR"):  # so that the floor alone would not stop it
        monkeypatch.setattr(refusal, name, -1000)
    site.trainer.add_labels([LabelledMessage(spam(101), Label.HAM, "ann", Source.MOVE)])
    assert action(site, spam(100)) is Action.TAG


@pytest.mark.parametrize("source", [Source.KEPT, Source.FOLDER])
def test_mail_that_merely_lay_in_the_inbox_does_not_unlock_refusing(site, source):
    site = in_memory(replace(one, source=source) for one in founding(60))
    assert action(site, spam(100)) is Action.TAG


def test_the_starter_only_tags():
    decision = in_memory().decide(BEFORE_QUEUE, (SAMPLES / "spam.eml").read_bytes()).decision
    assert decision.probability > 0.999 and decision.action is Action.TAG
