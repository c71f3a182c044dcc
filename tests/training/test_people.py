import time

import pytest

from spamd.config.settings import OwnCosts, Users
from spamd.decision import Verdict
from spamd.model import learner
from spamd.model.labels import Label, Source
from spamd.types import Envelope, LabelledMessage
from testkit.letters import ham, spam
from testkit.post import founding, in_memory, newsletter, prose, tagged, written

GOOD_WORDS = "agenda budget meeting minutes draft review invoice notes thanks attached question"


def move(site, message, label, user):
    site.trainer.add_labels([LabelledMessage(message, label, user, Source.MOVE)])


def campaign(number):
    """It reads like good mail, and comes from a new address each time."""
    text = (
        f"Dear customer {number}, {prose(GOOD_WORDS, 'campaign', 90)} http://pay.example/{number}"
    )
    return written(f"desk{number}@host{number}.example", "budget review", text, number)


def notice(sender, link, number):
    text = f"{prose(GOOD_WORDS, 'bank', 90)} Sign in at https://{link}/login"
    return written(f"Bank <alerts@{sender}>", "invoice notes", text, number)


@pytest.fixture
def site():
    return in_memory(founding())


@pytest.mark.parametrize("known_as", [None, *Label])
def test_two_users_who_disagree_about_a_newsletter_each_get_their_way(site, known_as):
    if known_as:
        site.trainer.add_labels(
            LabelledMessage(newsletter(number), known_as) for number in range(50, 56)
        )
    for number in range(2):
        move(site, newsletter(number), Label.SPAM, "ann")
        move(site, newsletter(number), Label.HAM, "bob")
    for number in range(2, 12):
        assert tagged(site, newsletter(number), "ann")
        assert not tagged(site, newsletter(number), "bob")
        assert site.check(newsletter(number), "new").reason == "score"
        assert known_as is Label.SPAM or not tagged(site, newsletter(number), "new")


def test_each_recipient_gets_their_own_verdict_and_one_copy_the_mildest(site):
    move(site, ham(100), Label.SPAM, "ann@example.org")
    to_both = Envelope(recipients=("Ann+list@Example.org", "bob@example.org"))
    result = site.decide(to_both, ham(100))
    assert [decision.verdict for decision in result.decisions] == [Verdict.SPAM, Verdict.HAM]
    assert result.decision.verdict is Verdict.HAM


def test_a_login_without_a_domain_is_the_owner_of_that_mailbox(site):
    move(site, ham(100), Label.SPAM, "ann")
    assert tagged(site, ham(100), "ann@example.org")


def test_mail_for_nobody_named_is_the_only_users(site):
    move(site, ham(100), Label.SPAM, "ann")
    assert tagged(site, ham(100))
    move(site, ham(101), Label.HAM, "bob")
    assert not tagged(site, ham(100))


def test_one_report_protects_everyone_from_a_doubtful_campaign(site):
    assert not tagged(site, campaign(1), "cat")
    move(site, campaign(0), Label.SPAM, "ann")
    assert tagged(site, campaign(1), "ann") and tagged(site, campaign(1), "cat")


def test_mail_that_looks_good_is_tagged_for_all_only_once_two_agree(site):
    def copy(number):
        return ham(100).replace(b"secretary", b"member%d" % number)

    for number in range(2):
        move(site, copy(number), Label.SPAM, "mal")
    assert tagged(site, copy(5), "mal") and not tagged(site, copy(5), "cat")
    move(site, copy(2), Label.SPAM, "bob")
    assert tagged(site, copy(5), "cat")


def test_one_report_does_not_count_against_a_sender_of_good_mail(site):
    def copy(number):
        return (
            campaign(0)
            .replace(b"<0@", b"<%d@" % number)
            .replace(b"customer 0", b"customer %d" % number)
        )

    site.trainer.add_labels(
        [LabelledMessage(written("desk0@host0.example", "Hi", "http://pay.example/a"), Label.HAM)]
    )
    move(site, copy(1), Label.SPAM, "mal")
    assert not tagged(site, copy(2), "cat")


def test_the_memory_of_a_campaign_fades(site, monkeypatch):
    move(site, campaign(0), Label.SPAM, "ann")
    now = time.time()
    for days, remembered in ((0, True), (2.9, True), (6.1, False)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86400)
        assert (site.check(campaign(1), "cat").reason == "campaign") == remembered


@pytest.mark.parametrize("reporters", [["ann"], ["ann", "bob"], [""]])
@pytest.mark.parametrize(
    ("seen_before", "sender"),
    [(True, "bank.example"), (False, "bank.example"), (True, "bank-login.example")],
)
def test_a_reported_phishing_copy_does_not_take_the_genuine_notice_with_it(
    site, reporters, seen_before, sender
):
    if seen_before:
        site.trainer.add_labels(
            [LabelledMessage(notice("bank.example", "bank.example", 0), Label.HAM)]
        )
    for number, user in enumerate(reporters, 1):
        move(site, notice(sender, "bank-login.example", number), Label.SPAM, user)
    assert tagged(site, notice(sender, "bank-login.example", 11), "ann")
    assert not tagged(site, notice("bank.example", "bank.example", 12), "ann")


def test_a_user_who_inverts_every_label_spoils_only_their_own_mail(site):
    before = site.check(ham(500), "ann").log_odds, site.check(spam(500), "ann").log_odds
    for number in range(100, 160):
        move(site, ham(number), Label.SPAM, "mal")
        move(site, spam(number), Label.HAM, "mal")
    after = site.check(ham(500), "ann").log_odds, site.check(spam(500), "ann").log_odds
    assert after == pytest.approx(before, rel=0.2)
    assert tagged(site, ham(500), "mal")


def test_an_inverted_archive_is_outvoted_however_large():
    inverted = [
        LabelledMessage(message, label, "mal", Source.FOLDER)
        for number in range(200, 300)
        for message, label in ((ham(number), Label.SPAM), (spam(number), Label.HAM))
    ]
    honest = [
        LabelledMessage(lesson.message, lesson.label, f"user{place // 20}", Source.FOLDER)
        for place, lesson in enumerate(founding(40))
    ]
    site = in_memory(inverted + honest)
    assert site.trainer._in_memory._updater.learner.updates.shared_by["mal"] == 0
    assert all(tagged(site, spam(number), "new") for number in range(500, 510))
    assert not any(tagged(site, ham(number), "new") for number in range(500, 510))


def test_past_the_limit_on_private_lessons_the_oldest_correction_still_holds(site, monkeypatch):
    monkeypatch.setattr(learner, "PRIVATE_MESSAGES", 3)
    for number in range(100, 106):
        move(site, ham(number), Label.SPAM, "ann")
    assert tagged(site, ham(100), "ann")
    assert len(site.trainer._in_memory._updater.learner.updates.private["ann"]) == 3


def test_good_mail_that_a_user_keeps_stands_against_their_reports(site, monkeypatch):
    for number in range(100, 130):
        move(site, ham(number).replace(b"secretary", b"x%d" % number), Label.SPAM, "ann")
    later = time.time() + 7 * 86400  # past the memory of campaigns
    monkeypatch.setattr(time, "time", lambda: later)
    other = ham(500).replace(b"secretary", b"treasurer")
    dragged = site.check(other, "ann").log_odds
    site.trainer.add_labels(
        LabelledMessage(ham(number), Label.HAM, "ann", Source.KEPT) for number in range(200, 206)
    )
    assert site.check(other, "ann").log_odds < dragged - 2


def test_a_user_or_a_domain_has_its_own_costs_or_opts_out():
    costs = {"@example.net": OwnCosts(missed_spam=1000), "ann@example.net": OwnCosts(missed_spam=1)}
    site = in_memory(founding(), users=Users(costs=costs, opt_out=("cat@example.org",)))
    recipients = ("bob@example.net", "ann@example.net", "bob@example.org", "Cat+x@example.org")
    decisions = site.decide(Envelope(recipients=recipients), newsletter(0)).decisions
    assert [decision.verdict == "spam" for decision in decisions] == [True, False, False, False]
    assert [decision.unscored for decision in decisions] == ["", "", "", "opted-out"]


@pytest.mark.parametrize("names", [("ann", "ann@example.org"), ("ann@example.org", "ann")])
class TestALoginAndItsAddressAreOnePerson:
    def test_the_latest_move_wins(self, site, names):
        move(site, ham(100), Label.SPAM, names[0])
        move(site, ham(100), Label.HAM, names[1])
        assert not tagged(site, ham(100), "ann@example.org")

    def test_either_can_forget(self, site, names):
        move(site, ham(100), Label.SPAM, names[0])
        move(site, ham(100), None, names[1])
        assert not tagged(site, ham(100), "ann@example.org")

    def test_a_rescued_message_passes_though_its_sender_was_reported(self, site, names):
        for number in range(3):
            move(site, newsletter(number), Label.SPAM, names[0])
        move(site, newsletter(3), Label.HAM, names[1])
        assert not tagged(site, newsletter(3), "ann@example.org")

    @pytest.mark.parametrize("second", [0, 1])
    def test_they_do_not_count_as_two_reports(self, site, names, second):
        move(site, campaign(0), Label.SPAM, names[0])
        move(site, campaign(second), Label.SPAM, names[1])
        assert site.trainer.model().learned == (30, 30)


def test_a_crowd_that_agrees_is_not_learned_again_for_each_newcomer(site, monkeypatch):
    for number in range(20):
        move(site, ham(100), Label.HAM, f"user{number}")
    entered, enter = [], learner.Learner._enter
    monkeypatch.setattr(learner.Learner, "_enter", lambda *all: entered.append(1) or enter(*all))
    move(site, ham(100), Label.HAM, "ann")
    assert len(entered) <= 3
    move(site, ham(100), Label.SPAM, "bob")
    assert tagged(site, ham(100), "bob") and not tagged(site, ham(100), "ann")
    site.trainer.add_labels([LabelledMessage(ham(100), None)])
    assert site.trainer.model().learned == (30, 30)


def test_whoever_loses_trust_by_withdrawing_labels_is_no_longer_heard(site):
    for number in range(100, 110):
        move(site, ham(number), Label.HAM, "mal")
    for number in range(100, 104):
        move(site, spam(number), Label.HAM, "mal")
    assert site.trainer.model().learned == (40, 30)
    for number in range(100, 106):
        move(site, ham(number), None, "mal")
    assert site.trainer.model().learned == (30, 30)


@pytest.mark.parametrize("founder", ["", "bob"])
def test_a_private_correction_stays_private_when_all_is_learned_afresh(founder):
    site = in_memory(founding(30, founder))
    move(site, ham(100), Label.SPAM, "ann")
    site.trainer.add_labels(founding(60, founder))
    assert tagged(site, ham(100), "ann")
    assert not tagged(site, ham(100), "cat")
