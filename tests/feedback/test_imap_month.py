"""The simulated month."""

from pathlib import Path

import pytest

from spamd.config import Settings
from spamd.errors import NotMailError
from spamd.evaluation.folders import Habits, live_a_month
from spamd.evaluation.replay import empty_pipeline
from spamd.evaluation.streams import Example
from spamd.mail.read import read_message
from spamd.model.labels import Label, Source
from spamd.types import ParsedMessage
from testkit.letters import ham, spam


def live(size, habits):
    """In the month, one message in ten is a good newsletter that reads like spam."""
    messages = []
    for n in range(size):
        label, text = (Label.SPAM, spam(n)) if n % 2 else (Label.HAM, ham(n))
        if n >= 200 and n % 10 == 0:
            text = spam(n).replace(b"prizes@example.com", b"raffle@hall.example")
            text += b"The village hall raffle committee writes to its friends every week.\r\n"
        messages.append(Example("", label, ParsedMessage(*read_message(text))))
    with empty_pipeline(Settings(database=Path("unused"))) as scratch:
        return live_a_month(scratch, messages, size, 3, habits)


def ham_tagged(results):
    return int((results.tagged & ~results.is_spam).sum())


def test_a_mistake_that_is_only_sometimes_corrected_dies_out():
    month = live(500, Habits(rescued=0.5))
    assert (month.start, len(month.results)) == (200, 500)
    assert ham_tagged(month.results[200:300]) > 0
    assert ham_tagged(month.results[400:]) == 0
    wrong = {kind.source for kind in month.taught if kind.wrong}
    assert Source.FILTER in wrong  # in spite of these
    assert Source.MOVE not in wrong


def test_an_owner_who_rescues_nothing_gives_no_strong_label():
    month = live(300, Habits(rescued=0))
    assert ham_tagged(month.results[200:]) > 0
    assert Source.MOVE not in {kind.source for kind in month.taught}


def test_a_stream_too_short_for_a_month_is_refused():
    with pytest.raises(NotMailError, match="no mail is left for the month"):
        live(200, Habits())
