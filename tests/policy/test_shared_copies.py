"""Several recipients of one message, some of whom have opted out."""

import random

import pytest

from spamd.config import Senders
from spamd.config.senders import OwnLists
from spamd.config.settings import Users
from spamd.model import refusal
from spamd.types import Envelope
from testkit.letters import ham, spam
from testkit.post import founding, in_memory, written
from testkit.sites import Host

BOB, CAROL, EVE = "bob@example.org", "carol@example.org", "eve@example.org"
USERS = Users(opt_out=(CAROL,))
PEST = written("a@pest.example", "Hello", "We met last week.")


@pytest.fixture(autouse=True)
def _ready_to_refuse(monkeypatch):
    monkeypatch.setattr(refusal, "HAM_NEEDED", 50)
    monkeypatch.setattr(random, "random", lambda: 0.5)


def decided(message, *recipients, senders=None, **envelope):
    pipeline = in_memory(founding(60), users=USERS, senders=senders or Senders())
    return pipeline.decide(
        Envelope("a@example.net", recipients, may_refuse=True, **envelope), message
    )


def actions(result):
    return [decision.action for decision in result.decisions]


def test_a_copy_shared_with_one_who_opted_out_is_tagged_and_not_refused_by_score():
    assert decided(spam(100), BOB).decision.action == "reject"
    decision = decided(spam(100), CAROL, BOB).decision
    assert (decision.verdict, decision.action, decision.exemption) == ("spam", "tag", "shared-copy")


def test_separate_copies_get_separate_actions():
    result = decided(spam(100), BOB, CAROL, separate_copies=True)
    assert actions(result) == ["reject", "deliver"]
    assert result.only([1]).decision.reason == "opted-out"


def test_the_sites_deny_list_holds_for_a_shared_copy_and_one_users_only_tags_it():
    site = Senders(deny=("pest.example",))
    assert decided(PEST, BOB, CAROL, senders=site).decision.action == "reject"
    own = Senders(users={BOB: OwnLists(deny=("pest.example",))})
    assert decided(PEST, BOB, CAROL, senders=own).decision.action == "tag"


def test_each_recipient_keeps_their_verdict_where_the_copy_gets_the_mildest_action():
    senders = Senders(users={BOB: OwnLists(deny=("example.org", "example.net", "example.com"))})
    result = decided(ham(100), BOB, EVE, senders=senders)
    assert [decision.verdict for decision in result.decisions] == ["spam", "ham"]
    assert actions(result) == ["deliver", "deliver"]
    assert result.decision.verdict == "ham"


def test_history_has_the_others_spam_and_nothing_of_the_one_who_opted_out(tmp_path):
    site = Host(tmp_path, users=USERS)
    site.pipeline.trainer.add_labels(founding())
    site.deliver(spam(100), BOB, CAROL)
    site.deliver(spam(101), CAROL)
    site.finish()
    assert site.rows("SELECT recipient, verdict, action FROM deliveries") == [(BOB, "spam", "tag")]
    assert b"carol" not in site.bytes_on_disk()
