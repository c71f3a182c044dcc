"""The sets of mail that the starter is fitted to and measured on, and where each comes from."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from spamd.mail.excerpt import Excerpt
from spamd.mail.read import read_excerpt
from spamd.mail.text import find_links
from tools.starter import made_up

MADE_UP = "made-up"


class Corpus(NamedTuple):
    name: str  # of its folder
    source: str  # sets from one source are left out together
    kind: str  # of its good mail
    weight: float = 1.0  # old mail says less about today's
    most: int = 6000  # messages to fit to
    defanged: bool = (
        False  # its links were made harmless and its dates cut, which would give it away
    )


_OLD = 0.3
CORPORA = (
    Corpus("modern-shared", "modern-shared", "newsletter"),
    Corpus("markup-ham", "markup-ham", "newsletter"),
    Corpus("nvdimm-sample", "lists", "list"),
    Corpus("openbmc-ham", "lists", "list"),
    Corpus("shipping", "shipping", "notice"),
    Corpus("maintenance", "maintenance", "notice"),
    Corpus("html-templates", "html-templates", "notice"),
    Corpus("bounces", "bounces", "bounce"),
    Corpus("cwl-spam", "cwl-spam", "", defanged=True),
    Corpus("glitchy-spam", "glitchy-spam", ""),
    Corpus("spamassassin", "spamassassin", "list", _OLD),
    Corpus("csdmc", "csdmc", "list", _OLD),
    Corpus("enron1", "enron", "personal", _OLD),
    Corpus("enron2", "enron", "personal", _OLD),
    Corpus("enron3", "enron", "personal", _OLD),
    Corpus("20news", "20news", "", 0.5, 2500),  # prose on many subjects, though it is not mail
    *[
        Corpus(f"{MADE_UP}-{path.stem}", MADE_UP, path.stem, 3.0)
        for path in sorted(made_up.FOLDER.glob("*.txt"))
    ],
)
SOURCES = tuple(dict.fromkeys(corpus.source for corpus in CORPORA))


def read_corpus(
    folder: Path, corpus: Corpus, most: int | None = None
) -> Iterator[tuple[bool, Excerpt]]:
    """Whether each message is spam, and its excerpt. A sample is the same every time."""
    if corpus.source == MADE_UP:
        for message in made_up.read_kind(made_up.FOLDER / f"{corpus.kind}.txt"):
            yield corpus.kind == made_up.SPAM_KIND, read_excerpt(message)
        return
    lines = (folder / corpus.name / "index").read_text().splitlines()
    if most and most < len(lines):
        lines = random.Random(0).sample(lines, most)
    for label, path in map(str.split, lines):
        excerpt = read_excerpt((folder / corpus.name / path).read_bytes())
        yield label == "spam", _restored(excerpt) if corpus.defanged else excerpt


def _restored(excerpt: Excerpt) -> Excerpt:
    def restored(text: str) -> str:
        return text.replace("hxxp", "http").replace("[.]", ".")

    excerpt = replace(excerpt, headers=[one for one in excerpt.headers if one[0] != "date"])
    for link in excerpt.links:
        link.target, link.shown = restored(link.target), restored(link.shown)
    if "hxxp" in excerpt.text:
        excerpt.text = restored(excerpt.text)
        excerpt.links += find_links(excerpt.text)
    return excerpt
