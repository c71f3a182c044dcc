from spamd.evaluation.feedback import Feedback, Users
from spamd.model.labels import Label


def given(feedback, count, tagged=lambda number: False):
    """For good mail: when each label came, which message it was for, and what it said."""
    users = Users(feedback)
    return [
        (now, number, label)
        for now in range(count)
        for number, label in users.receive(now, Label.HAM, tagged(now))
    ]


def test_full_gives_every_label_at_once():
    assert given(Feedback.FULL, 300) == [(n, n, Label.HAM) for n in range(300)]


def test_errors_gives_only_mistakes_after_the_first_200():
    labels = given(Feedback.ERRORS, 300, tagged=lambda number: number == 250)
    assert [number for _, number, _ in labels] == [*range(200), 250]


def test_delayed_gives_each_label_once_and_50_to_500_late():
    labels = given(Feedback.DELAYED, 5000)
    delays = [now - number for now, number, _ in labels]
    assert (min(delays), max(delays)) == (50, 500)
    assert sorted(number for _, number, _ in labels if number < 4500) == [*range(4500)]


def test_noisy_gets_3_in_100_wrong_and_the_same_ones_each_run():
    labels = given(Feedback.NOISY, 10_000)
    assert len(labels) == 10_000
    assert 250 < sum(label is Label.SPAM for _, _, label in labels) < 350
    assert labels == given(Feedback.NOISY, 10_000)
