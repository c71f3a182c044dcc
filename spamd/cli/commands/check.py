"""pyspamd check"""

import json

import click

from spamd.categories.user_model import Sorting
from spamd.cli.bulk import check_all
from spamd.cli.options import complete_path, current_settings, user_option
from spamd.cli.sources import Sources
from spamd.cli.terminal import say, warn
from spamd.decision import Decision
from spamd.pipeline import Pipeline


@click.command("check")
@user_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each message.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, shell_complete=complete_path)
def command(user: str, as_json: bool, paths: tuple[str, ...]) -> None:
    """Print the verdict and the probability of spam for each message, in input order.

    A PATH is a message, an mbox, a Maildir, a folder of messages, - for standard input, or the ID
    from a message's header. Nothing is learned. The exit status is 0 whatever the verdict.
    """
    with Pipeline(current_settings()) as pipeline:
        sources = Sources(paths, pipeline)
        warned = False
        for source, decision, sorting in check_all(pipeline, sources, user):
            if as_json:
                print(_json_line(source, decision, sorting))
            else:
                note = f"  (unscored: {decision.unscored})" if decision.unscored else ""
                if guess := sorting.folder:
                    note += f"  ({guess.category} {guess.probability:.2f})"
                note += "".join(f"  ({keyword})" for keyword in sorting.keywords)
                say(f"{decision.verdict:<6}  {decision.probability:.4f}  {source}{note}")
            if decision.unscored == "untrained" and not warned:
                warn(f"nothing is tagged yet. {pipeline.status().tagging}")
                warned = True
        sources.insist_on_mail()


def _json_line(source: str, decision: Decision, sorting: Sorting) -> str:
    line: dict[str, object] = {
        "source": source,
        "verdict": decision.verdict,
        "action": decision.action,
        "reason": decision.reason,
        "probability": decision.probability,
        "log_odds": decision.log_odds,
    }
    if guess := sorting.folder:
        line |= {
            "category": guess.category,
            "category_probability": guess.probability,
            "filed": guess.sure,
        }
    seldom = {
        "unscored": decision.unscored,
        "matched": decision.matched,
        "keywords": sorting.keywords,
    }
    return json.dumps(line | {name: value for name, value in seldom.items() if value})
