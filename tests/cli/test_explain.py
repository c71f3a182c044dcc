"""What was decided about a message then, and how it scores now."""

import json
from pathlib import Path

import pytest

from spamd.config import load_settings
from spamd.pipeline import Pipeline
from spamd.types import Envelope
from testkit.post import written

LETTER = written("Anna <anna@bergwerk.example>", "Thursday", "Shall we meet before the rehearsal?")


def configure(text):
    Path("site.yaml").write_text(f"database: site/mail.db\n{text}\n")


def arrive(sender="anna@bergwerk.example"):
    with Pipeline(load_settings(Path("site.yaml"))) as pipeline:
        result = pipeline.decide(Envelope(sender, ("bob@example.org",), may_refuse=True), LETTER)
        pipeline.record(result, "refused")
    return result.id


@pytest.mark.parametrize("pasted", ["{}", "id={};"])
def test_a_refusal_by_the_deny_list_is_shown_with_its_entry(trained, pasted):
    configure("senders: {deny: [bounces.example]}")
    id = arrive("x@bounces.example")  # only the envelope names it
    then, now = trained("explain", pasted.format(id)).out.split(f"{id} for bob@example.org, now: ")
    assert ": reject, probability of spam 1.0000" in then
    assert "because the sender is on a deny list (senders.deny: bounces.example)." in then
    assert now.startswith("spam") and "By its score alone, it would be 0." in now

    configure("")
    then, now = trained("explain", id).out.split(", now: ")
    assert "senders.deny: bounces.example" in then
    assert "deny list" not in now and not now.startswith("spam")


def test_the_decision_outlasts_the_text(trained):
    configure("senders: {deny: [bergwerk.example]}\nretention: {text_days: 0}")
    done = trained("explain", arrive())
    assert done.status == 0
    assert "senders.deny: bergwerk.example" in done.out and "cannot be scored again" in done.out


def test_training_says_when_a_list_will_still_decide(trained):
    configure("senders: {deny: [bounces.example]}")
    id = arrive("x@bounces.example")
    assert (
        "until this entry goes: senders.deny: bounces.example" in trained("train", "--ham", id).out
    )
    assert "entry" not in trained("train", "--spam", id).out


def test_an_allow_entry_that_was_passed_over_is_named_and_doctor_says_what_to_do(trained):
    configure("senders: {allow: [bergwerk.example]}")
    out = trained("explain", arrive()).out
    assert out.count("(senders.allow: bergwerk.example), but nothing authenticated them") == 2
    assert "senders.trusted_authserv_ids" in trained("doctor").out


def test_check_gives_the_action_the_reason_and_the_entry(trained):
    configure("senders: {deny: [bergwerk.example]}")
    line = json.loads(trained("check", "--json", "-", stdin=LETTER).out)
    found = line["verdict"], line["action"], line["reason"], line["matched"]
    assert found == ("spam", "tag", "deny-list", "senders.deny: bergwerk.example")
