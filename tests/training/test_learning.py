import random

import pytest

from spamd.decision import Verdict
from spamd.model.labels import Label, Source
from spamd.policy.order import GTUBE
from spamd.store.records import LabelOutcome
from spamd.types import Envelope, LabelledMessage
from testkit.letters import ham, spam
from testkit.post import founding, in_memory, newsletter, prose, tagged, written


def test_ten_of_each_are_enough():
    site = in_memory(founding(10))
    assert all(tagged(site, spam(number)) for number in range(100, 120))
    assert not any(tagged(site, ham(number)) for number in range(100, 120))


@pytest.mark.parametrize("label", [None, *Label])
def test_without_the_starter_one_class_is_not_enough(label):
    site = in_memory([one for one in founding() if one.label is label], starter=False)
    for message in (spam(0), spam(100), ham(100)):
        decision = site.check(message)
        assert (decision.verdict, decision.unscored) == (Verdict.HAM, "untrained")


def test_much_spam_and_a_little_ham_does_not_tag_other_good_mail():
    filler = "the a of to and you your for is in this our with we it on "
    pitch = filler + "winner lottery jackpot casino bonus pills cheap prize"
    lessons = [
        LabelledMessage(written(f"x{n}@example.com", "hello", prose(pitch, n), n), Label.SPAM)
        for n in range(200)
    ]
    site = in_memory(
        [*lessons, LabelledMessage(ham(0), Label.HAM), LabelledMessage(ham(1), Label.HAM)]
    )
    letter = prose(filler + "grandmother birthday cake sunday visit photographs", 0)
    assert not tagged(site, written("aunt@family.example", "Sunday", letter))


def test_all_spam_and_then_all_ham_works_as_well_as_a_mix():
    site = in_memory()
    for lesson in sorted(founding(40), key=lambda lesson: lesson.label, reverse=True):
        site.trainer.add_labels([lesson])
    assert all(tagged(site, spam(number)) for number in range(100, 120))
    assert not any(tagged(site, ham(number)) for number in range(100, 120))


def test_learning_twice_changes_nothing():
    site = in_memory(founding())
    before = site.check(spam(100))
    assert site.trainer.add_labels(founding()) == {LabelOutcome.KNOWN: 60}
    assert site.check(spam(100)) == before


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [
        (Source.COMMAND, Source.MOVE, LabelOutcome.RELABELLED),
        (Source.MOVE, Source.MOVE, LabelOutcome.RELABELLED),
        (Source.FILTER, Source.KEPT, LabelOutcome.RELABELLED),
        (Source.MOVE, Source.KEPT, LabelOutcome.OVERRULED),
        (Source.FOLDER, Source.FILTER, LabelOutcome.KNOWN),
    ],
)
def test_a_label_replaces_only_one_that_is_no_stronger(first, second, outcome):
    site = in_memory([LabelledMessage(newsletter(0), Label.SPAM, "bob", first)])
    assert site.trainer.add_labels([LabelledMessage(newsletter(0), Label.HAM, "bob", second)]) == {
        outcome: 1
    }


def test_a_weak_withdrawal_leaves_a_move_alone():
    site = in_memory([LabelledMessage(ham(0), Label.HAM, "bob", Source.MOVE)])
    assert site.trainer.add_labels([LabelledMessage(ham(0), None, "bob", Source.KEPT)]) == {
        LabelOutcome.UNKNOWN: 1
    }
    assert site.trainer.add_labels([LabelledMessage(ham(0), None, "ann")]) == {
        LabelOutcome.UNKNOWN: 1
    }
    assert site.trainer.add_labels([LabelledMessage(ham(0), None)]) == {LabelOutcome.FORGOTTEN: 1}


@pytest.mark.parametrize("user", ["", "bob"])
@pytest.mark.parametrize(("message", "label"), [(ham(100), Label.SPAM), (spam(100), Label.HAM)])
def test_one_correction_flips_the_verdict_on_that_message(user, message, label):
    site = in_memory(founding())
    site.trainer.add_labels([LabelledMessage(message, label, user)])
    assert tagged(site, message, user) == (label is Label.SPAM)
    site.trainer.add_labels([LabelledMessage(message, None, user)])
    assert tagged(site, message, user) != (label is Label.SPAM)


def test_good_mail_unlike_anything_learned_is_not_tagged():
    site = in_memory(founding())
    for text in ("Κυριακή στο σπίτι της γιαγιάς", "来週の会議について", "", "zxq vbn wrt"):
        assert not tagged(site, f"From: <a@b.example>\nSubject: {text}\n\n{text}".encode())


def test_good_words_after_spam_do_not_save_it():
    site = in_memory(founding())
    words = b" ".join(ham(number).partition(b"\r\n\r\n")[2] for number in range(100, 105))
    assert all(tagged(site, spam(number) + words) for number in range(100, 120))


@pytest.mark.parametrize("user", ["", "bob"])
def test_the_evidence_adds_up_to_the_log_odds(user):
    site = in_memory([*founding(), LabelledMessage(ham(200), Label.SPAM, "bob", Source.MOVE)])
    padded = spam(100) + ham(101).partition(b"\r\n\r\n")[2] * 3
    for message in (ham(100), spam(100), padded, ham(200), written("a@b", "x", GTUBE)):
        told = site.explain(message, user)
        total = told.base + sum(clue.weight for clue in told.clues)
        assert total == pytest.approx(told.decision.log_odds, abs=1e-3)


def test_what_our_own_verdict_filed_is_not_learned_unless_we_are_sure():
    site = in_memory(founding())
    doubtful = newsletter(0)
    result = site.decide(Envelope(), doubtful)
    site.record(result, "delivered")
    assert 0.1 < result.decision.probability < 0.9
    before = site.check(newsletter(1), "bob").log_odds
    site.trainer.add_labels([LabelledMessage(doubtful, Label.HAM, "bob", Source.KEPT)])
    assert site.check(newsletter(1), "bob").log_odds == pytest.approx(before, abs=0.2)


@pytest.mark.parametrize(("more_ham", "learned"), [(0, 30), (5, 31)])
def test_our_own_junk_is_learned_only_while_good_mail_is_ahead(more_ham, learned):
    site = in_memory(
        [*founding(), *(LabelledMessage(ham(50 + n), Label.HAM) for n in range(more_ham))]
    )
    site.record(site.decide(Envelope(), spam(100)), "delivered")
    site.trainer.add_labels([LabelledMessage(spam(100), Label.SPAM, "bob", Source.FILTER)])
    assert site.status().spam == learned


def test_good_mail_that_another_filter_junked_is_not_learned_as_spam():
    site = in_memory(founding())
    site.trainer.add_labels(
        LabelledMessage(ham(n), Label.SPAM, "bob", Source.FILTER) for n in range(100, 104)
    )
    assert not any(tagged(site, ham(number), "bob") for number in range(100, 110))


def test_any_bytes_are_judged_and_learned():
    site, rng = in_memory(founding()), random.Random(0)
    for size in (0, 1, 10, 1000):
        message = rng.randbytes(size)
        assert not site.decide(Envelope(), message).decision.unscored
        assert (
            site.trainer.add_labels(
                [LabelledMessage(message, Label.SPAM, "bob", Source.MOVE)]
            ).total()
            == 1
        )
