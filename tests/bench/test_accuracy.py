import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from spamd.cli.commands.demo import SAMPLES
from spamd.config import Settings
from spamd.evaluation.feedback import Feedback
from spamd.evaluation.replay import empty_pipeline, replay
from spamd.evaluation.streams import Example
from spamd.mail.mailboxes import read_path
from spamd.mail.read import read_excerpt
from spamd.model.labels import Label
from spamd.types import parsed
from testkit import ablation, letters, padding
from testkit.streams import write_stream


def test_every_section_has_a_row_for_each_corpus(tmp_path):
    for name in ("first", "second"):
        write_stream(tmp_path / name, "hs" * 20)
    words = ["--filters", "pyspamd", "--modes", "noisy", "--parts", "words,opening"]
    command = [sys.executable, "-m", "bench.accuracy.replays", tmp_path, *words]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    sections = out.split("## ")[1:]
    assert len(sections) == 10
    assert all("| first |" in section and "| second |" in section for section in sections)


def scores(part, feedback):
    """On mail that gives every part something to do: prose, padding, repeats and wrong labels."""
    mail = [(one.message, label) for label in Label for one in read_path(f"{SAMPLES}/{label}.mbox")]
    mail += [(getattr(letters, label)(n), label) for n in range(25) for label in Label]
    mail += [(letters.spam(n) + letters.ham(n), Label.SPAM) for n in range(30, 33)]
    mail += [(letters.spam(n), Label.HAM) for n in (40, 41, 42, 40)] + [
        (letters.ham(50), Label.SPAM)
    ] * 2
    head = b"Received: from a.example ([192.0.2.1]) by b\nContent-Type: text/html\n\n"
    mail += [
        (head + b"<a href=http://c.example/page>Click %d</a>" % n, Label.SPAM) for n in range(3)
    ]
    examples = [Example("", label, parsed(message)) for message, label in mail]
    with ablation.without(part), empty_pipeline(Settings(database=Path("unused"))) as pipeline:
        return replay(pipeline, examples, feedback).log_odds


@pytest.mark.parametrize("part", ablation.PARTS)
def test_each_switch_changes_the_scores_and_is_then_put_back(part):
    feedback = Feedback.MISTAKES if part == "presuming" else Feedback.FULL
    before, without, after = (scores(out, feedback) for out in ("", part, ""))
    assert np.abs(without - before).max() > 0.01
    assert after == pytest.approx(before, abs=0.001)


@pytest.mark.parametrize("hide", [False, True])
def test_padding_lands_where_it_is_meant_to(hide):
    spam = letters.spam()
    excerpt = read_excerpt(padding.pad(spam, "choir rota", hide))
    assert ("choir rota" in excerpt.hidden, "choir rota" in excerpt.text) == (hide, not hide)
    assert excerpt.text.split()[:40] == read_excerpt(spam).text.split()
