import time

import pytest

from spamd.model.labels import Label, Source
from spamd.store.records import Undo
from spamd.store.tables import correspondents
from spamd.types import LabelledMessage
from testkit.letters import spam
from tests.senders.mail import ANNA, BOB, forged, proven, sent_to, to

EVE = "eve@example.org"


def tokens(pipeline, user=BOB, sender=ANNA, number=0):
    return not pipeline.check(proven(sender, number, spam), user).tagged


def test_an_authenticated_correspondent_is_not_tagged_for_the_one_who_wrote(site):
    pipeline = site()
    assert not tokens(pipeline)
    assert pipeline.trainer.add_sent([sent_to("Anna Berg <ANNA@bergwerk.example>")]) == 1
    assert (
        tokens(pipeline)
        and not tokens(pipeline, EVE)
        and not tokens(pipeline, sender="u@bergwerk.example")
    )
    result = pipeline.decide(to(BOB, EVE, may_refuse=True), proven(like=spam))
    assert [decision.verdict for decision in result.decisions] == ["ham", "spam"]


def test_forging_a_known_sender_gains_nothing(site):
    pipeline = site()
    pipeline.trainer.add_sent([sent_to(ANNA)])
    pipeline.trainer.add_labels(
        LabelledMessage(proven(ANNA, number), Label.HAM, BOB, Source.MOVE) for number in range(20)
    )
    for number in range(50, 55):
        as_anna = pipeline.check(forged(ANNA, number, spam), BOB)
        as_stranger = pipeline.check(forged("Ulla Dahl <ulla@dahlwerk.example>", number, spam), BOB)
        # Any token that is new, as the remark on this forgery is, thins the others a little.
        assert as_anna.tagged and as_anna.log_odds > 0.97 * as_stranger.log_odds


def test_a_report_ends_the_pass_and_a_rescue_brings_it_back(site):
    pipeline = site()
    pipeline.trainer.add_sent([sent_to(ANNA), sent_to(ANNA, sender=EVE)])
    pipeline.trainer.add_labels(
        [LabelledMessage(forged(ANNA, 1, spam), Label.SPAM, BOB, Source.REPORT)]
    )
    assert tokens(pipeline)
    pipeline.trainer.add_labels(
        [LabelledMessage(proven(ANNA, 2, spam), Label.SPAM, BOB, Source.REPORT)]
    )
    assert not tokens(pipeline) and tokens(pipeline, EVE)
    pipeline.trainer.add_labels(
        [LabelledMessage(proven(ANNA, 2, spam), Label.HAM, BOB, Source.MOVE)]
    )
    assert tokens(pipeline)


@pytest.mark.parametrize(
    "headers",
    [
        {"Auto_Submitted": "auto-replied (vacation)"},
        {"Precedence": "Bulk"},
        {"X_Autoreply": "yes"},
        {"List_Id": "<choir.example.org>"},
        {"Content_Type": "multipart/report; report-type=disposition-notification"},
        {"Cc": ",".join(f"r{number}@a.example" for number in range(60))},
    ],
    ids=lambda headers: next(iter(headers)),
)
def test_automatic_replies_and_circulars_make_no_correspondent(site, headers):
    pipeline = site()
    assert pipeline.trainer.add_sent([sent_to(ANNA, **headers)]) == 0 and not tokens(pipeline)


def test_every_addressee_counts_but_the_user_and_the_report_addresses(site):
    pipeline = site({"reports": {"spam": ["spam@example.org"]}})
    others = {"Cc": "c@c.example", "Bcc": "d@d.example", "Auto_Submitted": "no"}
    pipeline.trainer.add_sent(
        [sent_to("bob+notes@example.org", "spam@example.org", **others)], "bob"
    )
    senders = "c@c.example", "d@d.example", "spam@example.org", "bob+notes@example.org"
    assert [tokens(pipeline, sender=one) for one in senders] == [True, True, False, False]


def test_answering_sent_mail_is_evidence_and_no_pass(site):
    pipeline, answer = site(), {"References": "<1@a.example> <mine@example.org>"}
    pipeline.trainer.add_sent([sent_to("list@lists.example", Message_ID="<mine@example.org>")])
    explanation = pipeline.explain(proven(like=spam, **answer), BOB)
    assert "answers-sent-mail" in explanation.facts.signals
    assert explanation.decision.tagged
    assert (
        "it answers a message that they sent"
        not in pipeline.explain(proven(**answer), EVE).facts.signals
    )


def test_they_can_be_switched_off_undone_and_erased(site, tmp_path):
    pipeline = site()
    pipeline.trainer.add_sent([sent_to(ANNA)])
    assert not tokens(site(correspondents=False))
    assert site(correspondents=False).trainer.add_sent([sent_to(ANNA)]) == 0
    assert site({"users": {"opt_out": [BOB]}}).trainer.add_sent([sent_to(ANNA)]) == 0
    taken_over = time.time()
    pipeline.trainer.add_sent([sent_to("thief@evil.example")])
    pipeline.trainer.undo(Undo(BOB, taken_over))
    assert tokens(pipeline) and not tokens(pipeline, sender="thief@evil.example")
    pipeline.trainer.undo(Undo(BOB, erase=True))
    assert not tokens(pipeline)
    assert not [path for path in tmp_path.glob("mail.db*") if b"anna@" in path.read_bytes()]


def test_those_written_to_longest_ago_make_room(site, monkeypatch):
    monkeypatch.setattr(correspondents, "MOST_CORRESPONDENTS", 2)
    pipeline, years = site(), (2003, 2001, 2002)
    pipeline.trainer.add_sent(
        sent_to(f"a@y{year}.example", Date=f"1 Jan {year} 10:00 +0000") for year in years
    )
    assert [tokens(pipeline, sender=f"a@y{year}.example") for year in years] == [True, False, True]
