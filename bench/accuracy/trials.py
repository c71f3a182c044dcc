"""The runs behind the accuracy tables. Each is one job for a worker process."""

import hashlib
import random
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from bench import peers
from spamd.config import Retention, Settings
from spamd.decision import Decision
from spamd.evaluation.feedback import Feedback, Users
from spamd.evaluation.index import read_index
from spamd.evaluation.replay import Results, Watch, empty_pipeline, replay
from spamd.evaluation.streams import Example, from_files, from_index
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.types import Envelope, LabelledMessage
from testkit import ablation, padding

Entries = list[tuple[Label, Path]]

DEFAULTS = Settings(database=Path("/nonexistent/pyspamd.db"))  # a scratch filter never opens it
SITE_ALONE = replace(DEFAULTS, starter=False)  # the shipped starter has seen the public corpora
SPLITS = (0.5, 0.65, 0.8)
TESTED = 200  # of each class, after each split
STRANGERS = 500
USERS = 10
LEARNED_BEFORE_STRANGERS = 1000  # of each class


def ours(stream: Path, feedback: Feedback, without: str = "", settings=SITE_ALONE) -> Results:
    with ablation.without(without), empty_pipeline(settings) as pipeline:
        return replay(pipeline, from_index(stream).messages, feedback, _insisting())


def peer(stream: Path, feedback: Feedback, name: str, keep: Path | None) -> Results:
    """Under the same users as ours. Its results file is kept in `keep`, and used if it is there."""
    digest = hashlib.sha256((stream / "index").read_bytes()).hexdigest()[:8]
    kept = keep / f"{name}.{stream.name}.{digest}.{feedback}" if keep else None
    if kept and kept.exists():
        lines = map(str.split, kept.read_text().splitlines())
        return _results(
            (Label(label), float(score), said == "spam") for label, score, said in lines
        )
    users = Users[Path](feedback)
    rows = []
    with peers.started(name) as rival:
        for label, path in read_index(stream):
            score, tagged = rival.judge(path.read_bytes())
            rows.append((label, score, tagged))
            for earlier, given in users.receive(path, label, tagged):
                rival.learn(earlier.read_bytes(), given)
    results = _results(rows)
    if kept:
        kept.write_text("".join(results.lines()))
    return results


def has_headers(stream: Path) -> bool:
    sample = list(from_files(_spread(read_index(stream), 50)).messages)
    return sum(bool(one.parsed.excerpt.header("from")) for one in sample) > len(sample) / 2


def after_training(stream: Path, ham: int, spam: int) -> list[Results]:
    """At each split with enough before it: learn the latest mail, then only score what follows."""
    classes = _classes(stream)
    found = []
    for split in SPLITS:
        learned, tested = Entries(), Entries()
        for entries, count in zip(classes, (ham, spam), strict=True):
            at = int(split * len(entries))
            learned += entries[:at][-count:]
            tested += entries[at : at + TESTED]
        if len(learned) == ham + spam:
            with empty_pipeline(SITE_ALONE) as pipeline:
                _train(pipeline, learned)
                found.append(_check(pipeline, tested))
    return found


def on_strangers(stream: Path, others: tuple[Path, ...]) -> dict[Path, Results]:
    """Learn one stream, then score the good mail of each of the others."""
    ham, spam = (entries[-LEARNED_BEFORE_STRANGERS:] for entries in _classes(stream))
    with empty_pipeline(SITE_ALONE) as pipeline:
        _train(pipeline, ham + spam)
        return {
            other: _check(pipeline, _spread(_classes(other)[0], STRANGERS))
            for other in others
            if other != stream
        }


def padded(stream: Path, without: str = "", settings=SITE_ALONE) -> tuple[int, int, int]:
    """Spam caught; and how much of it is still caught with visible, and with hidden, padding."""
    chance = random.Random(0)
    good_words: list[str] = []
    caught: list[tuple[bool, bool]] = []

    def watch(_: int, message: Example, decision: Decision) -> None:
        if message.label is Label.HAM:
            good_words.extend(message.parsed.excerpt.text.split()[: padding.WORDS])
        elif decision.tagged and len(good_words) >= padding.WORDS:
            start = chance.randint(0, len(good_words) - padding.WORDS)
            words = " ".join(good_words[start : start + padding.WORDS])
            if not padding.can_pad(spam := Path(message.source).read_bytes()):
                return
            visible, hidden = (
                pipeline.check(padding.pad(spam, words, hide)).tagged for hide in (False, True)
            )
            caught.append((visible, hidden))

    with ablation.without(without), empty_pipeline(settings) as pipeline:
        replay(pipeline, from_index(stream).messages, watch=_insisting(watch))
    return len(caught), sum(one[0] for one in caught), sum(one[1] for one in caught)


def _insisting(watch: Watch | None = None) -> Watch:
    """The filter delivers mail that it fails on, which here would pass for a measurement."""

    def insist(place: int, message: Example, decision: Decision) -> None:
        if decision.unscored == "error":
            raise RuntimeError(f"the filter failed on {message.source}")
        if watch:
            watch(place, message, decision)

    return insist


def within(stream: Path, megabytes: int) -> tuple[Results, int]:
    """With the bytes that the model took in the end."""
    settings = replace(SITE_ALONE, retention=Retention(model_megabytes=megabytes))
    with empty_pipeline(settings) as pipeline:
        return replay(pipeline, from_index(stream).messages), pipeline.trainer.model().buffer.nbytes


def among_users(stream: Path, hostile: bool) -> Results:
    """What nine users get, who label all their mail. So does a tenth, truly or upside down."""
    chance, rows = random.Random(0), []
    with empty_pipeline(SITE_ALONE) as pipeline:
        for message in from_index(stream).messages:
            user, label = chance.randrange(USERS), message.label
            envelope = Envelope(recipients=(f"user{user}",))
            result = pipeline.decide(envelope, message.parsed)
            pipeline.record(result, "delivered")
            if user:
                rows.append((label, result.decision.log_odds, result.decision.tagged))
            elif hostile:
                label = Label.HAM if label is Label.SPAM else Label.SPAM
            pipeline.trainer.add_labels([LabelledMessage(message.parsed, label, f"user{user}")])
    return _results(rows)


def _classes(stream: Path) -> tuple[Entries, Entries]:
    entries = read_index(stream)
    ham, spam = ([entry for entry in entries if entry[0] is label] for label in Label)
    return ham, spam


def _spread(entries: Entries, most: int) -> Entries:
    count = min(most, len(entries))
    return [entries[step * len(entries) // count] for step in range(count)]


def _train(pipeline: Pipeline, entries: Entries) -> None:
    pipeline.trainer.add_labels(
        LabelledMessage(one.parsed, one.label) for one in from_files(entries).messages
    )


def _check(pipeline: Pipeline, entries: Entries) -> Results:
    decisions = ((one.label, pipeline.check(one.parsed)) for one in from_files(entries).messages)
    return _results((label, decision.log_odds, decision.tagged) for label, decision in decisions)


def _results(rows: Iterable[tuple[Label, float, bool]]) -> Results:
    return Results.of(
        [(label is Label.SPAM, score, tagged, False, False, None) for label, score, tagged in rows]
    )
