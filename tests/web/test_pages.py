import re
import time

import pytest

from spamd.model.evidence import Clue
from spamd.model.labels import Label, Source
from spamd.pipeline import Pipeline
from spamd.types import LabelledMessage
from spamd.web.auth.viewer import Viewer
from spamd.web.pages import mail as mail_pages
from spamd.web.pages.evidence import marked
from testkit.browser import field
from testkit.letters import ham, spam
from testkit.post import newsletter, tagged
from testkit.waiting import eventually
from tests.web.rig import ADMIN, ANNA, BOB, Page, note, words

DAY = 86400
PITCH = (
    "Dear {}, your parcel number {} waits at the depot. Pay the small customs fee today, or it "
    "goes back to the sender. Track it with the code below."
)


def pitches(count):
    names = ["Ann", "Boris", "Chen", "Dora", "Emil", "Femi", "Gus"]
    return [note(f"Parcel {n}", PITCH.format(names[n % 7], 731 * n)) for n in range(count)]


def test_every_page_works_on_a_site_with_no_mail_and_no_lessons(tmp_path):
    page = Page(tmp_path, starter=False)
    with Pipeline(page.settings) as pipeline:
        pipeline.trainer.create_database()
    admin = page.visitor(Viewer(ANNA, admin=True))
    assert "Nothing is tagged until" in admin.read("/")
    for path in ("/?period=day", "/?period=quarter", "/mail", "/queue", "/campaigns", "/costs"):
        assert admin.listed(path) == []
    [id] = page.deliver([ham()], ANNA)
    assert admin.listed("/queue") == [id]
    assert "Unscored" in admin.read(f"/mail/{id}")


def test_the_overview_counts_verdicts_corrections_and_delay(page):
    good = page.deliver(map(ham, range(100, 105)), ANNA, seconds=0.004)
    junk = page.deliver(map(spam, range(100, 103)), ANNA, ago=2 * DAY, seconds=0.1)
    page.deliver([spam(104)], ANNA, outcome="deferred")
    page.deliver([spam(105)], ANNA, ago=20 * DAY)
    page.add_labels(good[0], Label.SPAM, "anna", Source.MOVE)  # under her login
    page.add_labels(good[1], Label.SPAM, BOB, Source.MOVE)  # not hers, so no correction of her copy
    page.add_labels(junk[0], Label.HAM, "", Source.COMMAND)
    page.add_labels(junk[1], Label.HAM, ANNA, Source.MOVE)
    page.add_labels(junk[2], Label.HAM, "", Source.COMMAND)
    page.add_labels(junk[2], Label.SPAM, ANNA, Source.MOVE)  # her word counts before the site's
    anna = page.visitor(ANNA)
    week = words(anna.read("/"))
    assert "Deliveries 9 Unsure 0 Tagged 3 33.3% Unscored 0 Not delivered 1 11.1%" in week
    assert "Good mail tagged 2 Spam missed 1 Median delay 4.0 ms" in week
    assert "Deliveries 6 " in words(anna.read("/?period=day"))
    assert "Deliveries 10 " in words(anna.read("/?period=month"))
    assert anna.read("/").count('class="rule ') == 2


def test_the_overview_says_when_the_model_is_gone(page):
    page.deliver([ham(100)], ANNA)
    link = page.way_in(ANNA)
    page.context.queries.files.model_file.unlink()
    fresh = Page(page.config.parent).app.test_client()
    fresh.get(link)
    eventually(lambda: fresh.get("/queue").status_code == 503)
    for _ in range(5):
        assert "The model cannot be read" in fresh.get("/").text


def test_search(page):
    [old] = page.deliver(
        [note("=?utf-8?q?Gro=C3=9Fe_Rechnung?=")], ANNA, ago=3 * DAY, verdict="ham"
    )
    [new] = page.deliver([note("100% rechnung")], ANNA, queue_id="4Xy1Z", verdict="unsure")
    anna, yesterday = page.visitor(ANNA), time.strftime("%F", time.localtime(time.time() - DAY))
    for query, found in {
        "q=RECHNUNG": [new, old],
        "q=someone%40+GROSSE": [old],
        "q=%25": [new],
        "q=_": [],
        "q=4xy1z": [new],
        "q=rechnung100": [],
        "kind=unsure": [new],
        f"since={yesterday}": [new],
        f"until={yesterday}": [old],
    }.items():
        assert anna.listed(f"/mail?{query}") == found, query
    assert "Envelope" in anna.read(f"/mail?q=+{old.upper()}")


def test_paging_finds_each_delivery_once(page, monkeypatch):
    monkeypatch.setattr(mail_pages, "PAGE", 5)
    ids = page.deliver(pitches(11), ANNA, BOB, "carol@example.org")
    admin, path, found = page.visitor(ADMIN), "/mail?q=someone", []
    while path:
        found += admin.listed(path)
        older = re.search(r'rel="next" href="(.*?)"', admin.read(path))
        path = older and older[1].replace("&amp;", "&")
    assert found == [id for id in reversed(ids) for _ in range(3)]


@pytest.mark.parametrize(
    "path",
    [
        *("/?period=ever", "/mail?kind=x", "/mail?since=soon", "/mail?until=9999-12-31"),
        *("/mail?before=x", "/mail?q=" + "x" * 201, "/mail?q=" + "x+" * 9),
        *(f"/costs?tagged_ham={cost}" for cost in ("0", "-1", "nan", "inf", "x", "1e13")),
    ],
    ids=lambda path: path[:30],
)
def test_bad_queries_are_explained(page, path):
    answer = page.visitor(ANNA).client.get(path)
    assert answer.status_code == 400 and 'role="alert"' in answer.text


def test_bad_forms_change_nothing(page):
    [id] = page.deliver([ham(100)], ANNA)
    anna = page.visitor(ANNA)
    for form, status in (
        ({"id": id, "label": "junk"}, 400),
        ({"label": "spam"}, 200),
        ({"id": f"{id} " * 3000, "label": "spam"}, 400),
        ({"id": f"{id} " * 9000, "label": "spam"}, 413),
    ):
        assert anna.post("/label", **form).status_code == status
    assert anna.post("/undo", done="unknown").status_code == 410
    assert page.labels(id) == {}


@pytest.mark.parametrize("starter", [False, True])
def test_evidence_is_marked_in_the_text(folder, starter):
    page = Page(folder, starter=starter)
    [id] = page.deliver([note("Hello", "The JACKPOT, and zebra choir rehearsal")], ANNA)
    text = re.search(r"(?s)<pre.*?</pre>", page.visitor(ANNA).read(f"/mail/{id}"))[0]
    marks = {word: kind for kind, word in re.findall(r'<mark class="(\w+)[^>]*>(\w+)', text)}
    assert marks["JACKPOT"] == "spam"
    assert starter or marks == {"JACKPOT": "spam", "choir": "ham", "rehearsal": "ham"}


def test_marking_keeps_the_text_and_sees_through_disguises():
    text = "Vi\u200bаgra <b> 当選しました\n cheap  pills"
    weights = {"viagra": 1, "当": 0.5, "cheap pills": -0.6, "b": 0.01}
    pieces = marked(text, [Clue("words", word, 1, 0, one) for word, one in weights.items()])
    assert "".join(piece.text for piece in pieces) == text
    found = {piece.text: piece.weight for piece in pieces if piece.weight}
    assert found == {"Vi\u200bаgra": 1, "当": 0.5, "cheap": -0.3, "pills": -0.3}


@pytest.mark.parametrize("before", [None, ("ham", "folder"), ("ham", "move"), ("spam", "folder")])
@pytest.mark.parametrize("label", ["spam", "none"])
def test_undo_puts_back_what_was_there(page, before, label):
    [id] = page.deliver([ham(100)], ANNA)
    if before:
        page.add_labels(id, Label(before[0]), ANNA, Source(before[1]))
    anna = page.visitor(ANNA)
    done = field(anna.post("/label", id=id, label=label).text, "done")
    assert page.labels(id) == ({ANNA: ("spam", "report")} if label == "spam" else {})
    assert page.visitor(BOB).post("/undo", done=done).status_code == 410
    undone = anna.post("/undo", done=done).text
    assert "Undone, for 1 message" in undone or (before, label) == (None, "none")
    assert page.labels(id) == ({ANNA: before} if before else {})


def test_a_correction_counts_and_undo_spares_later_and_other_peoples_labels(page):
    [id] = page.deliver([ham(100)], ANNA, BOB)
    anna, admin = page.visitor(ANNA), page.visitor(ADMIN)
    done = field(anna.post("/label", id=id, label="spam").text, "done")
    assert tagged(page.context.pipeline, ham(100), ANNA) and not tagged(
        page.context.pipeline, ham(100), BOB
    )
    page.add_labels(id, Label.HAM, ANNA, Source.MOVE)
    anna.post("/undo", done=done)
    admin.post("/undo", done=field(admin.post("/label", id=id, label="spam").text, "done"))
    assert page.labels(id) == {ANNA: ("ham", "move")}


def test_a_message_whose_text_has_expired_says_so(page):
    [id] = page.deliver([ham(100)], ANNA, keep_text=False)
    anna = page.visitor(ANNA)
    assert "no longer kept" in anna.read(f"/mail/{id}")
    assert "1 message could not be learned" in anna.post("/label", id=id, label="spam").text
    assert anna.listed("/queue") == []


def test_the_queue_has_doubt_first_one_of_each_campaign_and_nothing_labelled(page):
    sure = page.deliver([ham(100), spam(100)], ANNA)
    [labelled] = page.deliver([newsletter(1)], ANNA)
    page.add_labels(labelled, Label.HAM, ANNA, Source.MOVE)
    campaign = page.deliver(pitches(9), ANNA)
    queue = page.visitor(ANNA).listed("/queue")
    assert queue[0] in campaign and sorted(queue[1:]) == sorted(sure)


def test_a_campaign_is_previewed_labelled_whole_and_undone(page, monkeypatch):
    monkeypatch.setattr(mail_pages, "PREVIEW", 4)
    others = page.deliver([ham(100), spam(100), newsletter(1), note("", "")], ANNA)
    ids = page.deliver(pitches(7), ANNA)
    page.add_labels(ids[-1], Label.HAM, ANNA, Source.MOVE)
    anna = page.visitor(ANNA)
    assert anna.listed("/campaigns") == [ids[-1]]
    assert "No campaign" in anna.read(f"/campaigns/{others[0]}")
    ticked = re.findall(r'value="([\w ]+)"[^>]* checked', anna.read(f"/campaigns/{ids[2]}"))
    assert not any(map(page.labels, ids[:-1]))
    answer = anna.post("/label", id=ticked, label="spam")
    assert [page.labels(id)[ANNA][0] for id in ids] == ["spam"] * 6 + ["ham"]
    assert not any(map(page.labels, others))
    anna.post("/undo", done=field(answer.text, "done"))
    assert not any(map(page.labels, ids[:-1]))


def test_other_costs_show_what_would_have_been_tagged_and_missed(page):
    ids = {}
    for score, verdict in ((-5, "ham"), (1, "unsure"), (3, "spam"), (4, "spam"), (9, "spam")):
        [ids[score]] = page.deliver([note(score)], ANNA, log_odds=score, verdict=verdict)
    page.deliver([note("In shadow")], ANNA, log_odds=3, verdict="spam", rival="ham")
    page.add_labels(ids[1], Label.SPAM, ANNA, Source.MOVE)
    page.add_labels(ids[3], Label.HAM, ANNA, Source.MOVE)
    anna = page.visitor(ANNA)
    assert (
        "Of 5 messages Present Tried Tagged 3 1 Good mail tagged 1 0 Spam missed 1 2 "
        "Refused, at most 1 1 Good mail refused, at most 0 0"
    ) in words(anna.read("/costs?tagged_ham=99"))
    assert anna.listed("/costs?tagged_ham=99") == [ids[4], ids[3]]
    assert anna.listed("/costs?missed_spam=9") == [ids[1]]
    assert anna.listed("/costs?missed_spam=0.001&tagged_ham=1e12") == [ids[9], ids[4], ids[3]]


def test_costs_show_no_mistake_that_never_happened(page):
    page.deliver(pitches(3), ANNA, verdict="ham", log_odds=3.0)  # under costs of her own
    page.deliver([note("Prize")], ANNA, verdict="spam", log_odds=1.0)
    shown = words(page.visitor(ADMIN).read("/costs"))
    assert "Tagged 1 1 Good mail tagged 0 0 Spam missed 0 0" in shown


def test_a_message_shows_what_was_decided_and_the_list_that_still_decides(folder):
    page = Page(folder, senders={"deny": ["@example.net"]})
    [id] = page.deliver([ham(100)], ANNA, reason="deny-list", matched="senders.deny: @example.net")
    shown = words(page.visitor(ANNA).read(f"/mail/{id}"))
    assert "because the sender is on a deny list (senders.deny: @example.net)" in shown
    assert "still treated as spam, whatever it is labelled" in shown


def test_the_queue_shows_labels_that_look_wrong_to_their_owner(page):
    with Pipeline(page.settings) as pipeline:
        pipeline.trainer.add_labels([LabelledMessage(spam(100), Label.HAM, ANNA, Source.FOLDER)])
    anna, bob = page.visitor(ANNA), page.visitor(BOB)
    assert "looks like spam" not in bob.read("/queue") + page.visitor(ADMIN).read("/queue")
    id = field(anna.read("/queue"), "id")
    bob.post("/relabel", id=id, label="ham")
    assert "Learned as good, looks like spam" in anna.read("/queue")
    anna.post("/relabel", id=id, label="spam")
    assert "looks like spam" not in anna.read("/queue")
    assert page.context.pipeline.explain(spam(100), ANNA).label == "spam"


def test_undo_puts_back_a_label_of_the_bare_login(page):
    [id] = page.deliver([ham(100)], ANNA)
    page.add_labels(id, Label.HAM, "anna", Source.MOVE)
    before, anna = page.labels(id), page.visitor(ANNA)
    anna.post("/label", id=id, label="spam")
    anna.post("/undo", done=field(anna.post("/label", id=id, label="spam").text, "done"))
    assert page.labels(id) == before


def test_rescuing_refused_mail_says_that_it_never_arrived(page):
    [id] = page.deliver([note("Offer")], ANNA, verdict="reject", outcome="refused")
    assert "1 message never arrived" in page.visitor(ANNA).post("/label", id=id, label="ham").text
