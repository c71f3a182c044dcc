"""pyspamd status"""

import json

import click
import msgspec

from spamd.cli.options import config_option_value, current_settings
from spamd.cli.terminal import say
from spamd.config import Listener, Settings, places
from spamd.pipeline import Pipeline
from spamd.store.queries.status import Status


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(as_json: bool) -> None:
    """Show what is learned, whether the filter is ready, and the last week's verdicts."""
    settings = current_settings()
    config = places.find_config(config_option_value())
    with Pipeline(settings) as pipeline:
        status = pipeline.status()
    if as_json:
        facts = msgspec.structs.asdict(status)
        facts |= {"config": config, "pass_through": settings.pass_through}
        print(json.dumps(facts, default=str))
        return
    rows = [("Configuration", str(config or "none, so the defaults apply"))]
    for name, text in rows + _rows(status, settings):
        say(f"{name:<15}{text}")


def _rows(status: Status, settings: Settings) -> list[tuple[str, str]]:
    size = f"{status.size / 1e6:,.1f} MB" if status.exists else "not created yet"
    tagging = f"not yet. {status.tagging}" if status.tagging else "ready"
    refusing = f"not yet. {status.refusing}" if status.refusing else "ready"
    if not any(listener.reject for listener in settings.listeners):
        refusing = "off: no listener has reject: true"
    if settings.pass_through:
        tagging = refusing = "off: pass_through is set"
    week = ", ".join(f"{count:,} {verdict}" for verdict, count in status.verdicts.items() if count)
    return [
        ("Database", f"{status.database} ({size})"),
        *([("Shared ledger", _sharing(status))] if status.server else []),
        ("Daemon", "running" if status.daemon_running else "not running"),
        *(("Listener", _listening(one)) for one in settings.listeners),
        ("Learned", f"{status.ham:,} ham, {status.spam:,} spam, {status.tokens:,} tokens"),
        ("Own learning", _trust(status, settings)),
        ("Tagging", tagging),
        ("Refusing", refusing),
        ("Last 7 days", week or "no mail"),
        *([("Quarantine", f"{status.held:,} held; see `pyspamd quarantine`")] * bool(status.held)),
        *(("Stopped", f"{user} sent spam; see `pyspamd outbound`") for user in status.stopped),
        *(("Sending spam", f"{user}; see `pyspamd outbound`") for user in status.reported),
    ]


def _trust(status: Status, settings: Settings) -> str:
    if not settings.starter:
        return "decides alone, as the starter model is off"
    if not (status.trust or (status.ham and status.spam)):
        return f"none yet, so the starter model decides. {status.advice}"
    trust = (
        f"counts on mail like what it has learned, and is {status.trust:.0%} trusted on other mail."
    )
    return f"{trust} {status.advice}".rstrip()


def _listening(listener: Listener) -> str:
    onward = f" to {listener.next_hop}" if listener.next_hop else ""
    trial = ", in shadow mode" if listener.shadow else ""
    return f"{listener.protocol} on {listener.address}{onward}{trial}"


def _sharing(status: Status) -> str:
    waiting = f"; the history of {status.unsent:,} messages waits" if status.unsent else ""
    return (status.server_trouble or status.server) + waiting
