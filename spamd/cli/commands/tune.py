"""pyspamd tune"""

import json
import os
from pathlib import Path

import click
import msgspec
from msgspec.structs import asdict

from spamd.cli import replaying
from spamd.cli.options import config_option_value, current_settings
from spamd.cli.path_lists import PathLists
from spamd.cli.replaying import Paths, say_notes, say_table
from spamd.cli.terminal import say
from spamd.config import Settings
from spamd.config.edit import write_costs
from spamd.config.places import find_config
from spamd.errors import ConfigError, NotMailError
from spamd.evaluation import findings, stored_mail
from spamd.evaluation.budget import parse_budget
from spamd.evaluation.report.page import write_report
from spamd.evaluation.streams import Stream
from spamd.evaluation.trial import Trial, run_trial
from spamd.evaluation.tuning import Tuning, tune


def _read_budget(_: click.Context, __: click.Parameter, text: str) -> float:
    try:
        return parse_budget(text)
    except ValueError as error:
        raise click.BadParameter(f"{text!r}. {error}") from None


@click.command("tune", cls=PathLists)
@replaying.stream_options
@click.option(
    "--budget",
    default="1/1000",
    show_default=True,
    metavar="SHARE",
    callback=_read_budget,
    help="The most good mail that may be tagged, such as 1/500 or 0.2%.",
)
@click.option(
    "--per-week",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="How many messages a week brings, if the mail's dates do not show it.",
)
@click.option("--replay", is_flag=True, help="Measure on labelled mail, and not on the history.")
@click.option("--write", is_flag=True, help="Put the budget's costs in the configuration file.")
@replaying.output_option("--report", "FILE.html", "Write a page with charts and worst mistakes.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
def command(
    index: Path | None,
    ham: Paths,
    spam: Paths,
    budget: float,
    per_week: int | None,
    replay: bool,
    write: bool,
    report: Path | None,
    as_json: bool,
) -> None:
    """Show what other costs would have tagged, refused and missed, and which keep to a budget.

    It measures on the site's own mail, or on an INDEX or mailboxes as `evaluate` does. The
    database is only read.
    """
    settings = current_settings()
    replaying.protect_inputs(report, settings, index, *ham, *spam)
    config = _config_to_write() if write else None
    if stream := replaying.named_stream(index, ham, spam):
        trial = _replay(settings, stream)
    else:
        trial = _own_trial(settings, replay, explained=bool(report))
    tuning = tune(trial, settings.costs, budget, per_week)
    if as_json:
        print(json.dumps(msgspec.to_builtins(tuning)))
    else:
        _say_findings(tuning)
    done = []
    if report:
        write_report(report, trial, tuning)
        done.append(f"Wrote the report {report}")
    try:
        if config:
            done.append(_write(config, tuning))
    finally:
        if done and not as_json:
            _say_paragraph(done)


def _config_to_write() -> Path:
    """Before the replay, which may be long."""
    config = find_config(config_option_value())
    if config is None:
        raise ConfigError("there is no configuration file to write to. Run `pyspamd init` first")
    real = config.resolve()
    if not (real.is_file() and os.access(real, os.W_OK) and os.access(real.parent, os.W_OK)):
        raise ConfigError(f"{config}: cannot replace this file. Run this as its owner, or as root")
    return config


def _replay(settings: Settings, stream: Stream) -> Trial:
    return run_trial(settings, stream, replaying.with_progress(stream))


def _own_trial(settings: Settings, replay: bool, explained: bool) -> Trial:
    trial = None if replay else stored_mail.from_history(settings.database)
    if trial is None:
        return _replay(settings, stored_mail.from_labels(settings.database, fair=True))
    if explained:  # the history keeps no evidence, and the live filter has learned the answers
        trial.mistakes = _replay(
            settings, stored_mail.from_labels(settings.database, fair=False)
        ).mistakes
    return trial


def _say_findings(tuning: Tuning) -> None:
    for line in findings.basis(tuning):
        say(line)
    if tuning.tagging:
        _say_paragraph([findings.tagging_title(tuning)])
        say_table(findings.tagging_table(tuning))
        _say_paragraph([findings.refusing_title(tuning)])
        say_table(findings.refusing_table(tuning))
    _say_paragraph(findings.advice(tuning))
    say_notes(tuning.notes)


def _say_paragraph(lines: list[str]) -> None:
    for line in ["", *lines] if lines else []:
        say(line)


def _write(config: Path, tuning: Tuning) -> str:
    advice, present = tuning.advice, asdict(tuning.costs)
    if not (advice.costs and advice.vouched):
        raise NotMailError(f"{config} was left as it is: this mail vouches for no costs")
    changes = {key: cost for key, cost in asdict(advice.costs).items() if cost != present[key]}
    if not changes:
        return f"{config} has those costs already."
    write_costs(config, changes)
    changed = " and ".join(f"{k} from {present[k]:.15g} to {v:.15g}" for k, v in changes.items())
    return f"Changed {changed} in {config}. Reload the daemon to apply it."
