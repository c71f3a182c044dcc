"""The sections of the accuracy report, each as Markdown."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

from bench import peers
from bench.accuracy import trials
from spamd.evaluation import measures
from spamd.evaluation.feedback import Feedback
from spamd.evaluation.replay import Results
from testkit import padding
from testkit.ablation import FOR_FEEDBACK, FOR_PADDING

OURS = "pyspamd"
_COSTS = trials.DEFAULTS.costs
_SATURATED = 0.005  # 1-ROCA in percent: below it, one message sways any ratio
_CURVE = (10, 20, 50, 100, 300, 1000)
_LOPSIDED = ((10, 100), (10, 1000), (30, 1000), (100, 1000))
_MEGABYTES = (256, 16, 8)
_CELLS = (
    "Each cell is 1-ROCA in percent, the cost (9 x ham tagged + spam missed) at the filter's own "
    "threshold, and in brackets the cost at its best threshold in hindsight."
)
_MEAN = f"Means leave out any stream on which a 1-ROCA in the table is below {_SATURATED}%."


class Figures(NamedTuple):
    roca: float
    cost: float
    best_cost: float

    @classmethod
    def of(cls, results: Results) -> Figures:
        return cls(
            _roca(results), measures.cost(results, _COSTS), measures.best_cost(results, _COSTS)
        )

    @classmethod
    def mean(cls, many: Sequence[Figures]) -> Figures:
        return cls(*(geometric_mean(max(x, 1e-9) for x in one) for one in zip(*many, strict=True)))

    def __str__(self) -> str:
        return f"{self.roca:.3g}, {self.cost:.0f} [{self.best_cost:.0f}]"


Columns = dict[str, dict[Path, Figures]]


class Bench(NamedTuple):
    pool: Executor
    streams: list[Path]
    filters: list[str]
    modes: list[Feedback]
    parts: list[str]
    keep: Path | None
    started: dict[Hashable, Future[Any]]  # sections share their runs

    def start(self, trial: Callable[..., Any], *arguments: Hashable) -> Future[Any]:
        if (trial, arguments) not in self.started:
            self.started[trial, arguments] = self.pool.submit(trial, *arguments)
        return self.started[trial, arguments]

    def ours(self, mode: Feedback = Feedback.FULL, without: str = "") -> dict[Path, Future[Any]]:
        return {stream: self.start(trials.ours, stream, mode, without) for stream in self.streams}

    def run(self, name: str, mode: Feedback) -> dict[Path, Future[Any]]:
        if name == OURS:
            return self.ours(mode)
        return {
            stream: self.start(trials.peer, stream, mode, name, self.keep)
            for stream in self.streams
            if not peers.DRIVERS[name].needs_headers or trials.has_headers(stream)
        }


def main(bench: Bench) -> Iterator[str]:
    yield "## Accuracy"
    yield f"Each filter starts empty, scores a message, then learns its label. {_CELLS} {_MEAN}"
    yield _comparison(bench, Feedback.FULL)


def feedback(bench: Bench) -> Iterator[str]:
    yield "## Feedback"
    yield f"{_CELLS} {_MEAN}"
    if OURS in bench.filters:
        columns = _figures({mode.value: bench.ours(mode) for mode in (Feedback.FULL, *bench.modes)})
        rows = _rows(bench.streams, columns)
        ratios = [_ratios(column, columns["full"], _hard(columns)) for column in columns.values()]
        yield _table(["Stream", *columns], [*rows, ["Mean, as a multiple of `full`", *ratios]])
    if Feedback.DELAYED in bench.modes and bench.filters != [OURS]:
        yield "With every filter's labels late by the same 50 to 500 messages:"
        yield _comparison(bench, Feedback.DELAYED)


def refusals(bench: Bench) -> Iterator[str]:
    def cell(results: Results) -> str:
        ham, spam = results.refused[~results.is_spam], results.refused[results.is_spam]
        return f"{ham.sum()}, {spam.mean():.0%}"

    runs = {mode.value: bench.ours(mode) for mode in (Feedback.FULL, *bench.modes)}
    yield "## Refusals"
    yield "With `reject: true`: good messages refused, then the share of all spam refused."
    yield _table(
        ["Stream", *runs],
        ([s.name, *(cell(run[s].result()) for run in runs.values())] for s in bench.streams),
    )


def calibration(bench: Bench) -> Iterator[str]:
    bins = {stream: measures.calibration(run.result()) for stream, run in bench.ours().items()}
    yield "## Calibration"
    yield (
        "By the probability of spam that was given: good messages, in brackets how many those "
        "probabilities claim, and all messages."
    )
    yield _table(
        ["Stream", *(f"{one.low:g} to {one.high:g}" for one in bins[bench.streams[0]])],
        (
            [stream.name, *(f"{b.ham} [{b.ham_claimed:.1f}] of {b.messages}" for b in found)]
            for stream, found in bins.items()
        ),
    )


def learning(bench: Bench) -> Iterator[str]:
    yield "## Learning curve"
    yield (
        f"At {len(trials.SPLITS)} places in a stream, an empty filter learns the latest messages "
        f"of each class and scores the next {trials.TESTED} of each. Each cell is the mean 1-ROCA, "
        "ham tagged and spam missed, in percent."
    )
    yield _after_training(bench, [(count, count) for count in _CURVE])


def strangers(bench: Bench) -> Iterator[str]:
    streams = tuple(bench.streams)
    runs = {stream: bench.start(trials.on_strangers, stream, streams) for stream in streams}
    yield "## Good mail unlike anything learned"
    yield (
        f"After learning up to {trials.LEARNED_BEFORE_STRANGERS:,} of each class from the row's "
        f"stream, the share tagged of up to {trials.STRANGERS} good messages from the column's."
    )
    yield _table(
        ["Learned", *(stream.name for stream in streams)],
        (
            [s.name, *("" if o == s else f"{run.result()[o].tagged.mean():.1%}" for o in streams)]
            for s, run in runs.items()
        ),
    )
    yield (
        "With little good mail and much spam, measured as the learning curve is: 1-ROCA, "
        "ham tagged and spam missed, in percent."
    )
    yield _after_training(bench, _LOPSIDED)


def padded(bench: Bench) -> Iterator[str]:
    runs = {stream: bench.start(trials.padded, stream, "") for stream in bench.streams}
    yield "## Padded spam"
    yield (
        f"Each spam that is caught is scored again with {padding.WORDS} running words of good mail "
        "that the filter has already learned added after its text. To hide them in spam that has "
        "no HTML, its text is made into HTML, which moves the score by itself."
    )
    rows = [[s.name, str(run.result()[0]), *_still_caught(run)] for s, run in runs.items()]
    yield _table(["Stream", "Caught", "Still caught, words visible", "Words hidden"], rows)


def hostile(bench: Bench) -> Iterator[str]:
    runs = {
        name: {stream: bench.start(trials.among_users, stream, bad) for stream in bench.streams}
        for name, bad in (("The tenth is honest", False), ("The tenth inverts", True))
    }
    yield "## One hostile user"
    yield f"The mail goes by lot to ten users, who label it all. For nine of them: {_CELLS}"
    yield _table(["Stream", *runs], _rows(bench.streams, _figures(runs)))


def size(bench: Bench) -> Iterator[str]:
    def cell(results: Results, taken: int) -> str:
        return f"{Figures.of(results)} in {taken / 1e6:.0f} MB"

    runs = {s: [bench.start(trials.within, s, most) for most in _MEGABYTES] for s in bench.streams}
    yield "## Size against accuracy"
    yield _CELLS
    yield _table(
        ["`model_megabytes`", *map(str, _MEGABYTES)],
        ([stream.name, *(cell(*run.result()) for run in row)] for stream, row in runs.items()),
    )


def ablation(bench: Bench) -> Iterator[str]:
    heads = ["Without", *(stream.name for stream in bench.streams)]
    cases = {part: (part, Feedback.FULL) for part in bench.parts} | {
        f"{part}, under `{mode}` feedback": (part, mode)
        for part, mode in FOR_FEEDBACK.items()
        if part in bench.parts and mode in bench.modes
    }
    wholes = _figures({mode: bench.ours(mode) for _, mode in cases.values()})
    columns = _figures({name: bench.ours(mode, part) for name, (part, mode) in cases.items()})
    groups = [*([stream] for stream in bench.streams), _hard(wholes)]
    yield "## What each part earns"
    yield (
        "1-ROCA and cost without the part, as multiples of the whole filter's: above 1, the part "
        f"helps. Word pairs go when the words do. {_MEAN}"
    )
    yield _table(
        [*heads, "Mean"],
        (
            [name, *(_ratios(columns[name], wholes[mode], streams) for streams in groups)]
            for name, (_, mode) in cases.items()
        ),
    )
    if guards := [part for part in FOR_PADDING if part in bench.parts]:
        runs = {
            part or "nothing": [bench.start(trials.padded, one, part) for one in bench.streams]
            for part in ("", *guards)
        }
        yield "Spam that is still caught when padded with visible words, and with hidden ones:"
        yield _table(
            heads,
            ([part, *(", ".join(_still_caught(r)) for r in row)] for part, row in runs.items()),
        )


SECTIONS = {
    section.__name__: section
    for section in (
        *(main, feedback, refusals, calibration, learning, strangers),
        *(padded, hostile, size, ablation),
    )
}


def _comparison(bench: Bench, mode: Feedback) -> str:
    columns = _figures({name: bench.run(name, mode) for name in bench.filters})
    rivals = [column for name, column in columns.items() if name != OURS]
    best = {
        stream: Figures(*map(min, zip(*found, strict=True)))
        for stream in bench.streams
        if (found := [column[stream] for column in rivals if stream in column])
    }
    if len(rivals) > 1:
        columns["Best of the peers"] = best
    heads, rows = ["Stream", *columns], _rows(bench.streams, columns)
    if OURS in columns and rivals:
        heads.append("1-ROCA and cost, over the best")
        for row, streams in zip(rows, [*([s] for s in bench.streams), _hard(columns)], strict=True):
            row.append(_ratios(columns[OURS], best, streams))
    return _table(heads, rows)


def _after_training(bench: Bench, sizes: Sequence[tuple[int, int]]) -> str:
    def cell(found: list[Results]) -> str:
        if not found:
            return ""
        tagged = fmean(100 * one.tagged[~one.is_spam].mean() for one in found)
        missed = fmean(100 - 100 * one.tagged[one.is_spam].mean() for one in found)
        return f"{fmean(map(_roca, found)):.2f}, {tagged:.1f}, {missed:.0f}"

    runs = {
        stream: [bench.start(trials.after_training, stream, *size) for size in sizes]
        for stream in bench.streams
    }
    return _table(
        ["Ham + spam learned", *(f"{ham} + {spam}" for ham, spam in sizes)],
        ([stream.name, *(cell(run.result()) for run in row)] for stream, row in runs.items()),
    )


def _still_caught(run: Future[Any]) -> list[str]:
    caught, *still = run.result()
    return [f"{count / caught:.1%}" if caught else "-" for count in still]


def _figures(runs: dict[str, dict[Path, Future[Any]]]) -> Columns:
    return {
        name: {stream: Figures.of(run.result()) for stream, run in column.items()}
        for name, column in runs.items()
    }


def _hard(columns: Columns) -> list[Path]:
    cells = [cell for column in columns.values() for cell in column.items()]
    easy = {stream for stream, figures in cells if figures.roca < _SATURATED}
    return sorted({stream for stream, _ in cells} - easy)


def _rows(streams: list[Path], columns: Columns) -> list[list[str]]:
    rows = [[s.name, *(str(column.get(s, "")) for column in columns.values())] for s in streams]
    means = (_mean(column, _hard(columns)) for column in columns.values())
    return [*rows, ["Geometric mean", *(str(mean or "") for mean in means)]]


def _mean(column: dict[Path, Figures], streams: list[Path]) -> Figures | None:
    complete = streams and all(stream in column for stream in streams)
    return Figures.mean([column[stream] for stream in streams]) if complete else None


def _ratios(column: dict[Path, Figures], base: dict[Path, Figures], streams: list[Path]) -> str:
    over, under = _mean(column, streams), _mean(base, streams)
    if not (over and under):
        return ""
    pairs = (over.roca, under.roca), (over.cost, under.cost)
    return ", ".join(f"{a / b:.2f}" if b > 1e-8 else "-" for a, b in pairs)


def _roca(results: Results) -> float:
    estimate = measures.one_minus_roca(results.is_spam, results.log_odds)
    return 100 * estimate.value if estimate else float("nan")


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
