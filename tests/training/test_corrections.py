"""A correction does what the person meant, and no more."""

import time
from pathlib import Path

import pytest

from spamd.cli.commands.demo import SAMPLES
from spamd.config import Senders
from spamd.mail.mailboxes import read_path
from spamd.model.labels import Label, Source
from spamd.store.records import Undo
from spamd.types import Envelope, LabelledMessage
from testkit import overlapping
from testkit.letters import ham
from testkit.post import founding, in_memory, newsletter, tagged
from testkit.sites import Host

CASES = Path(__file__).parents[1] / "cases"
ANNA = "anna@example.org"
PLAIN_SPAM = (SAMPLES / "spam.eml").read_bytes()
TRUSTING = Senders(trusted_authserv_ids=("mx.example.org",))


def mail(*names):
    return [one.message for name in names for one in read_path(f"{CASES}/{name}")]


def label(site, messages, label, user=""):
    site.trainer.add_labels(LabelledMessage(one, label, user) for one in messages)


@pytest.fixture(params=[0, 30], ids=["new site", "trained site"])
def site(request):
    return in_memory(founding(request.param), senders=TRUSTING)


@pytest.mark.parametrize(
    ("keeper", "reporter", "reports"), [("", "", 1), ("", ANNA, 2), (ANNA, ANNA, 2)]
)
def test_a_scam_through_a_real_service_does_not_take_its_notices_along(
    site, keeper, reporter, reports
):
    def case(*names):
        return mail(*(f"scam-through-real-service/{name}" for name in names))

    label(site, case("good.mbox"), Label.HAM, keeper)
    label(site, case("scam-1.eml", "scam-2.eml")[:reports], Label.SPAM, reporter)
    later = case("next-good.eml", "next-alert.eml", "next-scam.eml")
    assert [tagged(site, one, ANNA) for one in later] == [False, False, True]


def test_two_rescues_in_a_row_end_a_senders_tagging(site):
    [later] = mail("rescues-outvoted/next.eml")
    label(site, mail("rescues-outvoted/mistaken.mbox"), Label.SPAM, ANNA)
    assert tagged(site, later, ANNA)
    label(site, mail("rescues-outvoted/rescued.mbox")[:2], Label.HAM, ANNA)
    assert not tagged(site, later, ANNA)
    label(site, mail("rescues-outvoted/rescued.mbox")[:2], Label.SPAM, ANNA)
    assert tagged(site, later, ANNA)


@pytest.mark.parametrize("form", ["", "-headers-only"])
def test_a_bounce_of_sent_mail_passes_and_a_forged_one_does_not(tmp_path, form):
    site = Host(tmp_path, senders=TRUSTING).pipeline
    site.trainer.add_labels(founding())
    site.trainer.add_sent(mail("backscatter/sent.eml"), ANNA)
    *reported, forged = mail(f"backscatter/reported{form}.mbox")
    label(site, reported, Label.SPAM, ANNA)
    [own] = mail(f"backscatter/own-bounce{form}.eml")
    assert tagged(site, forged, ANNA) and not tagged(site, own, ANNA)


def test_correcting_spam_that_was_learned_as_good_mail_tags_no_more_good_mail():
    examples = overlapping.stream(700)
    misfiled = [one.parsed for one in examples[:300] if one.label is Label.SPAM][:8]
    site = in_memory(
        LabelledMessage(one.parsed, Label.HAM if one.parsed in misfiled else one.label)
        for one in examples[:300]
    )

    def count(kind):
        return sum(tagged(site, one.parsed) for one in examples[300:] if one.label is kind)

    before, calibration = (count(Label.HAM), count(Label.SPAM)), site.trainer.model().calibration
    for message in misfiled:
        label(site, [message], Label.SPAM)
        assert count(Label.HAM) <= before[0] + 2
    assert count(Label.SPAM) > before[1] and site.trainer.model().calibration == calibration


@pytest.mark.parametrize("user", ["", ANNA])
@pytest.mark.parametrize("way", ["forget", "undo"])
def test_a_label_and_its_undo_leave_the_scores_as_they_were(tmp_path, user, way):
    site, examples = Host(tmp_path), overlapping.stream(160)
    site.pipeline.trainer.add_labels(
        LabelledMessage(one.parsed, one.label) for one in examples[:120]
    )

    def scores():
        return [
            one.log_odds
            for one in site.pipeline.check_batch([one.parsed for one in examples[120:]], user)
        ]

    before, began = scores(), time.time()
    wrong = [one.parsed for one in examples[120:] if one.label is Label.HAM][:3]
    for message in wrong:
        label(site.pipeline, [message], Label.SPAM, user)
    assert scores() != pytest.approx(before, abs=0.1)
    if way == "undo":
        site.pipeline.trainer.undo(Undo(since=began))
    else:
        label(site.pipeline, wrong, None, user)
    assert scores() == pytest.approx(before, abs=0.01)


class TestMailThatNobodyCorrected:
    @pytest.fixture
    def site(self, tmp_path):
        site = Host(tmp_path)
        letter = b"In-Reply-To: <1@example.org>\r\n" + ham(0).replace(b"Subject:", b"Subject: Re:")
        for message in (letter + b"> Did you get it?\r\n", PLAIN_SPAM, newsletter(0)):
            site.deliver(message, ANNA)
        assert site.pipeline.trainer.model().learned == (0, 0)
        site.pipeline.trainer.add_labels(
            [LabelledMessage(newsletter(0), Label.SPAM, "", Source.REPORT)]
        )
        assert site.pipeline.trainer.model().learned == (1, 2)
        return site

    def test_is_no_label(self, site):
        assert site.rows("SELECT count(*) FROM labels") == [(1,)]
        assert (site.pipeline.status().ham, site.pipeline.status().spam) == (0, 1)

    def test_gives_way_to_a_label(self, site):
        label(site.pipeline, [PLAIN_SPAM], Label.HAM)
        assert site.pipeline.trainer.model().learned == (2, 1)

    @pytest.mark.parametrize("way", ["erase", "expiry", "expiry with no writer"])
    def test_leaves_with_its_text(self, site, way, monkeypatch):
        if way == "erase":
            site.pipeline.trainer.undo(Undo(ANNA, erase=True))
        else:
            later = time.time() + 15 * 86400
            monkeypatch.setattr(time, "time", lambda: later)
        if way == "expiry":
            site.caught_up()
        elif way != "erase":
            pipeline = site.pipeline
            pipeline.record(pipeline.decide(Envelope(), newsletter(1)), "delivered")
        assert site.pipeline.trainer.model().learned == (0, 1)
        assert site.rows("SELECT id FROM messages WHERE excerpt NOT NULL AND id < 3") == []
