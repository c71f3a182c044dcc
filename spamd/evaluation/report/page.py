"""Puts the findings, the charts and the worst mistakes together."""

import os
from pathlib import Path

from jinja2 import Environment, PackageLoader

from spamd.evaluation import findings
from spamd.evaluation.report.charts import charts
from spamd.evaluation.trial import Trial
from spamd.evaluation.tuning import Tuning


def write_report(path: Path, trial: Trial, tuning: Tuning) -> None:
    """A new file is for its owner alone, as the mistakes quote people's mail."""
    loader = PackageLoader("spamd.evaluation.report")
    template = Environment(loader=loader, autoescape=True, trim_blocks=True).get_template(
        "report.html"
    )
    text = template.render(trial=trial, tuning=tuning, findings=findings, charts=charts)
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text.encode(errors="backslashreplace"))
