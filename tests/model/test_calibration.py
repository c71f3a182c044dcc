import numpy as np
import pytest

from spamd.model.calibration import UNLABELLED, Calibration, HoldoutScore, Scores, calibrate
from spamd.model.scorer import SiteScore

TRUE = Calibration(starter=0.6, site=1.1, offset=0.2)


def stream(label_of):
    rng = np.random.default_rng(0)
    for site, starter, draw, chance in zip(
        rng.normal(rng.choice([-4, 4], 4000), 3),
        rng.normal(0, 2, 4000),
        *rng.random((2, 4000)),
        strict=True,
    ):
        log_odds = TRUE.log_odds(scores := Scores(starter, 0, site, 0))
        is_spam = draw < 1 / (1 + np.exp(-log_odds))
        yield HoldoutScore(scores, log_odds > 2, label_of(int(is_spam), log_odds > 2, chance))


def test_with_no_record_it_is_the_default():
    assert calibrate([]) == pytest.approx(Calibration())


def test_it_finds_the_true_odds():
    fitted = calibrate(list(stream(lambda spam, tagged, chance: spam)))
    assert fitted[:-1] == pytest.approx(TRUE[:-1], abs=0.25)
    assert fitted.noise < 0.005


def test_reports_of_mistakes_alone_do_not_turn_it_backwards():
    fitted = calibrate(list(stream(lambda spam, tagged, _: UNLABELLED if spam == tagged else spam)))
    assert fitted[:-1] == pytest.approx(TRUE[:-1], abs=0.4)


def test_wrong_labels_are_measured():
    fitted = calibrate(list(stream(lambda spam, tagged, chance: spam ^ (chance < 0.03))))
    assert fitted.noise == pytest.approx(0.03, abs=0.012)
    assert fitted.site > 0.8


@pytest.mark.parametrize(
    ("site", "familiar"),
    [
        (SiteScore(9.5, 0.8, 0.6), 8),
        (SiteScore(9.5, 0.625, 0.625), 2),
        (SiteScore(9.5, 0.55, 0.3), 0),
        (SiteScore(-9.5, 0.2, 0.9), -8),
        (SiteScore(-9.5, 0.5, 0.6), 0),
        (SiteScore(1, 1, 1), 0),
    ],
)
def test_the_sites_score_counts_so_far_as_the_mail_is_familiar(site, familiar):
    assert Scores.of(0, site).familiar == pytest.approx(familiar)
