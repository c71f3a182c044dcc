"""What attachments do to a verdict."""

import random

import pytest

from spamd.config import Senders
from spamd.config.attachments import Attachments
from spamd.model.labels import Label
from spamd.store.records import Undo
from spamd.types import Envelope, LabelledMessage, ParsedMessage, parsed
from testkit import files
from testkit.files import MAKERS, PROGRAM, carrying, zipped
from testkit.post import in_memory, tagged
from testkit.sites import Host

RUNS = carrying(("drawings.pdf.exe", PROGRAM))
SCAM = """Your mailbox licence has expired and your messages are on hold.
A charge of {} dollars will be taken from your card today.
Confirm your details at once to keep your files.
If you did not make this purchase, our refund desk will help you.
This is the final notice before closure.
Nobody else can release the funds that are waiting for you."""
TWIN = """The minutes of the meeting on the garden wall are below.
We agreed on {} bricks for the north side of the yard.
The survey will take place when the frost is over.
Peter will bring the drawings and the samples of mortar.
The next meeting is in the village hall.
Thanks to everyone who came despite the rain."""


def twin(kind, label, number):
    rng, host = random.Random(number), "claim-desk" if label is Label.SPAM else "parish"
    lines = (SCAM if label is Label.SPAM else TWIN).format(rng.randrange(999)).splitlines()
    link = f"https://{host}.example/{rng.randrange(10**6)}"
    text = "\n".join([*rng.sample(lines, 4), link])
    if kind in MAKERS:
        data = MAKERS[kind](text)
    else:
        code = files.code(link)
        data = files.picture(code) if kind == "qr-image" else files.pdf("Scan this", image=code)
    sender = f"Martin Hale <martin@hale{rng.randrange(10**6)}.example>"
    return carrying(("file", data), sender=sender, number=number)


@pytest.mark.parametrize("kind", [*MAKERS, "qr-image", "qr-pdf"])
def test_ten_scams_and_ten_twins_are_enough_to_tell_the_next_apart(kind):
    site = in_memory(
        LabelledMessage(twin(kind, label, number), label) for number in range(10) for label in Label
    )
    later = {label: [tagged(site, twin(kind, label, n)) for n in range(10, 20)] for label in Label}
    assert sum(later[Label.SPAM]) >= 9 and not any(later[Label.HAM])


INVOICE = """Hale Joinery Ltd, 4 Mill Lane, Leeds. Phone +44 113 496 0123
Invoice 2027-014. Date: 4 January 2027. Due: 3 February 2027
Oak shelves, 3 at 80.00: 240.00. VAT: 48.00. Total due: 288.00
Payment by bank transfer to account 12345678, or at https://pay.cardservice.example/i/8841
To cancel or change an order, call us. Thank you for your business."""
TICKET = """Your ticket: Winter Concert, Town Hall, Friday 15 January, 19:30
Row F, seat 12. Order 55102, paid by card: 24.00
Show this code at the door. Tickets cannot be refunded."""
INVITATION = """Planning meeting
Join the meeting: https://meet.videocall.example/j/8812345
Meeting ID: 881 2345, passcode: 4412. Or dial +1 202 555 0143"""
ENVELOPE = b"""<html><script>function open(){}</script><p>You have received a secure message.
<form action="https://res.cisco.com/keyserver/"><input type="password" name="key"></form>"""
STATEMENT = b"<html><script>var sheets=1</script><table><tr><td>2 Jan<td>Groceries<td>41.20</table>"


@pytest.mark.parametrize(
    "file",
    [
        ("invoice.pdf", files.pdf(INVOICE)),
        ("invoice.docx", files.docx(INVOICE)),
        ("ticket.pdf", files.pdf(TICKET, image=files.code("https://tickets.example/t/55102"))),
        ("invite.ics", files.calendar(INVITATION), "text/calendar"),
        ("statement.xls", STATEMENT, "application/vnd.ms-excel"),
        ("securedoc.html", ENVELOPE, "text/html"),
        ("budget.xlsm", files.docx("Budget", more={"xl/vbaProject.bin": b""})),
    ],
    ids=lambda file: file[0],
)
def test_honest_attachments_are_good_mail_on_day_one(file):
    site, message = in_memory(), carrying(file)
    assert not tagged(site, message)
    assert not any("script" in clue.text for clue in site.explain(message).clues)


@pytest.mark.parametrize(
    ("file", "clue"),
    [
        (("a.docx", files.docx("Hi", more={"word/vbaProject.bin": b""})), "with macros"),
        (("a.doc", files.doc("Hi", {"Macros": b""})), "with macros"),
        (("a.svg", b"<svg onload='go()'/>"), "with a script or a password form"),
        (("a.htm", ENVELOPE.replace(b"cisco.com", b"x.example")), "a password form"),
        (("a.zip", zipped({"a.doc": b"x"}, encrypted=True)), "whose password is in the text"),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_risky_files_are_strong_signals_and_no_more(file, clue):
    explanation = in_memory().explain(carrying(file, text=f"{files.NOTE}\nThe password is 1234."))
    [weight] = [one.weight for one in explanation.clues if clue in one.text]
    assert weight > 1 and explanation.decision.reason == "score"


def test_explain_says_where_words_were_found():
    message = carrying(("scan.pdf", files.pdf("Claim your lottery prize")))
    found = {clue.text: clue.attachment for clue in in_memory().explain(message).clues}
    assert (found["lottery"], found["wishes"]) == ("scan.pdf", "")


@pytest.mark.parametrize("starter", [True, False])
def test_a_dangerous_file_is_tagged_from_day_one_and_never_refused_unasked(starter):
    site = in_memory(starter=starter)
    result = site.decide(Envelope(may_refuse=True), RUNS)
    decision = result.decision
    assert (decision.action, decision.reason) == ("tag", "dangerous-file")
    assert decision.matched == "drawings.pdf.exe" and decision.points < 10
    assert ("X-Pyspamd-Reason", "dangerous-file") in site.marks(result).fields


@pytest.mark.parametrize(
    ("settings", "name", "action"),
    [
        ({"action": "reject"}, "a.js", "reject"),
        ({"action": "deliver"}, "a.js", "deliver"),
        ({"not_dangerous": (".JS",)}, "a.js", "deliver"),
        ({"also_dangerous": ("*.sh",)}, "a.sh", "tag"),
    ],
)
def test_a_site_changes_the_list_and_the_action(settings, name, action):
    site = in_memory(attachments=Attachments(**settings))
    result = site.decide(Envelope(may_refuse=True), carrying((name, b"hello")))
    assert result.decision.action == action


def test_an_allow_entry_or_a_rescue_wins():
    allowing = in_memory(senders=Senders(allow=("192.0.2.7",)))
    assert allowing.decide(Envelope(client="192.0.2.7"), RUNS).decision.reason == "allow-list"
    site = in_memory([LabelledMessage(RUNS, Label.HAM, "anna")])
    same, other = (
        carrying(("b.exe", PROGRAM), sender=f"{one}@hale.example") for one in ("martin", "x")
    )
    assert not tagged(site, RUNS, "anna") and not tagged(site, same, "anna")
    assert tagged(site, other, "anna") and tagged(site, same, "bob")


def test_a_correction_finds_mail_that_was_stored_without_its_attachments(tmp_path):
    host, old = Host(tmp_path), parsed(RUNS)
    old.excerpt.attachments = []
    id = host.deliver(ParsedMessage(old.identity, old.excerpt), "anna@example.org")
    host.pipeline.trainer.add_labels([LabelledMessage(RUNS, Label.HAM)])
    assert host.rows("SELECT count(*) FROM messages") == [(1,)]
    assert host.pipeline.explain(host.pipeline.queries.recall(id)).label == "ham"


def test_erasing_a_user_takes_the_text_of_their_attachments(tmp_path):
    host = Host(tmp_path)
    id = host.deliver(carrying(("a.pdf", files.pdf("Salary review"))), "anna@example.org")
    assert host.pipeline.queries.recall(id).excerpt.attachments[0].text == "Salary review"
    host.pipeline.trainer.undo(Undo("anna@example.org", erase=True))
    assert host.rows("SELECT count(*) FROM messages WHERE excerpt NOT NULL") == [(0,)]
