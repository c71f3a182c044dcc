import numpy as np
import pytest

from spamd.model.calibration import UNLABELLED, Calibration, HoldoutScore, calibrate

TRUE = Calibration(1.1, 0.2)


def stream(label_of):
    rng = np.random.default_rng(0)
    scores = rng.normal(rng.choice([-5, 5], 4000), 3)
    is_spam = rng.random(4000) < 1 / (1 + np.exp(-TRUE.slope * scores - TRUE.offset))
    return [
        HoldoutScore(time, score, score > 2, label_of(int(spam), score > 2, rng.random()))
        for time, (score, spam) in enumerate(zip(scores, is_spam, strict=True))
    ]


def test_with_no_record_it_is_the_default():
    assert calibrate([]) == pytest.approx(Calibration())


def test_it_finds_the_true_odds():
    fitted = calibrate(stream(lambda spam, tagged, lot: spam))
    assert fitted[:2] == pytest.approx(TRUE[:2], abs=0.25)
    assert fitted.noise < 0.005


def test_reports_of_mistakes_alone_do_not_turn_it_backwards():
    fitted = calibrate(stream(lambda spam, tagged, lot: UNLABELLED if spam == tagged else spam))
    assert fitted[:2] == pytest.approx(TRUE[:2], abs=0.4)


def test_wrong_labels_are_measured_and_doubted():
    fitted = calibrate(stream(lambda spam, tagged, lot: spam ^ (lot < 0.03)))
    assert fitted.noise == pytest.approx(0.03, abs=0.012)
    assert fitted.slope > 0.8
    assert fitted.credit(12, is_spam=False) < 0.05 < 0.95 < fitted.credit(0, is_spam=False)
