"""Puts the findings, the charts and the worst mistakes together."""

import os
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from spamd.evaluation import findings
from spamd.evaluation.report.charts import charts
from spamd.evaluation.report.markup import tag
from spamd.evaluation.trial import Mistake, Trial
from spamd.evaluation.tuning import Tuning
from spamd.model.evidence import Clue
from spamd.model.labels import Label

_TITLE = "pyspamd tuning report"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def write_report(path: Path, trial: Trial, tuning: Tuning) -> None:
    """A new file is for its owner alone, as the mistakes quote people's mail."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", _TITLE),
        tag("style", Path(__file__).with_name("style.css").read_text(encoding="utf-8")),
    )
    page = tag("html", head, tag("body", tag("main", *_body(trial, tuning))), lang="en")
    text = f"<!DOCTYPE html>\n{tostring(page, 'unicode', method='html')}\n"
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text.encode(errors="backslashreplace"))


def _body(trial: Trial, tuning: Tuning) -> list[Element]:
    body = [tag("h1", _TITLE), tag("p", " ".join(findings.basis(tuning)))]
    if advice := findings.advice(tuning):
        body.append(tag("p", " ".join(advice), class_="advice"))
    body += [tag("p", note, class_="note") for note in tuning.notes]
    if tuning.tagging:
        body += [
            tag("h2", "What each choice would have done"),
            _table(findings.tagging_title(tuning), findings.tagging_table(tuning)),
            _table(findings.refusing_title(tuning), findings.refusing_table(tuning)),
            tag("h2", "Charts"),
            tag("div", *charts(trial, tuning), class_="columns"),
            *_mistakes(trial),
        ]
    return body


def _table(title: str, table: findings.Table) -> Element:
    heads, *rows = table
    body = [
        tag("tr", *(tag("td", cell) for cell in row), class_="marked" if row[-1] else "")
        for row in rows
    ]
    head = tag("tr", *(tag("th", cell, scope="col") for cell in heads))
    whole = tag("table", tag("thead", head), tag("tbody", *body))
    return tag("section", tag("h3", title), tag("div", whole, class_="wide"))


def _mistakes(trial: Trial) -> list[Element]:
    words = (
        "From a replay of the labelled mail, with the strongest evidence as it stood before each "
        "was learned. A sure mistake is often a wrong label: correct it with pyspamd train."
        if trial.mistakes
        else "A replay of the labelled mail made none, once past its start."
    )
    return [tag("h2", "Worst mistakes"), tag("p", words), *map(_mistake, trial.mistakes)]


def _mistake(mistake: Mistake) -> Element:
    what = "Spam missed" if mistake.label is Label.SPAM else "Good mail tagged"
    kind = tag("p", f"{what}, log odds {mistake.log_odds:+.1f}", class_=f"kind {mistake.label}")
    origin = [tag("p", text, class_="origin") for text in (mistake.sender, mistake.source) if text]
    clues = _clues("For spam", mistake.for_spam), _clues("For good mail", mistake.for_ham)
    subject = tag("h3", mistake.subject or "(no subject)")
    return tag("article", kind, subject, *origin, tag("div", *clues, class_="columns"))


def _clues(title: str, clues: list[Clue]) -> Element:
    head = tag("tr", *(tag("th", cell, scope="col") for cell in (title, "Weight", "Spam", "Ham")))
    rows = [
        tag(
            "tr",
            tag("td", tag("bdi", clue.text[:100]), " ", tag("small", clue.family)),
            *(tag("td", cell) for cell in (f"{clue.weight:+.2f}", f"{clue.spam}", f"{clue.ham}")),
        )
        for clue in clues
    ]
    return tag("table", tag("thead", head), tag("tbody", *rows), class_="clues")
