"""Write the manual's references from the code: python -m tools.reference"""

import re
from pathlib import Path

import click
from msgspec import NODEFAULT, inspect

from spamd.cli.app import GROUPS, pyspamd
from spamd.config import Settings

DOCS = Path(__file__).parents[1] / "docs"
_ROW = re.compile(r"(?m)^\| `([\w.\[\]]+)` \| (.*?) \| (.*) \|\n")


def options_page():
    lines = [
        "# Commands and options\n",
        "This page is made from the code, and says what `--help` does. Every command also takes",
        "`--config FILE`. [Using the commands](commands.md) has examples and the exit statuses.",
    ]
    for title, names in GROUPS.items():
        lines.append(f"\n## {title}")
        for name in names:
            command = pyspamd.get_command(click.Context(pyspamd), name)
            context = click.Context(command)
            usage = " ".join(["pyspamd", name, *command.collect_usage_pieces(context)])
            text = re.sub(r"(?m)^ +", "", command.help).strip()
            lines.append(f"\n### {name}\n\n    {usage}\n\n{text}\n")
            options = [one for one in command.params if isinstance(one, click.Option)]
            records = [one.get_help_record(context) for one in options if one.name != "config"]
            lines += [f"- `{flags}`: {meaning}" for flags, meaning in filter(None, records)]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)) + "\n"


def configuration_page():
    """The keys and their defaults are the code's. Each key's meaning is written in the page."""
    page = (DOCS / "configuration.md").read_text()
    start, end = page.index("## Keys"), page.index("Without `database`")
    written = {key: rest for key, *rest in _ROW.findall(page, start, end)}
    rows = []
    for key, default in _keys(inspect.type_info(Settings)):
        unset, meaning = written[key]
        rows.append(f"| `{key}` | {_shown(default) or unset} | {meaning} |\n")
    return page[: _ROW.search(page, start).start()] + "".join(rows) + "\n" + page[end:]


def _keys(section, prefix=""):
    for field in section.fields:
        key, kind = prefix + field.encode_name, field.type
        if isinstance(kind, inspect.StructType) and field.encode_name != "if":
            yield from _keys(kind, f"{key}.")
        elif isinstance(getattr(kind, "item_type", None), inspect.StructType):
            yield from _keys(kind.item_type, f"{key}[].")
        elif not key.startswith("_"):
            yield key, field.default


def _shown(default):
    if isinstance(default, bool):
        return f"`{str(default).lower()}`"
    if default in (NODEFAULT, None, "", ()):
        return ""
    return f"`[{', '.join(default)}]`" if isinstance(default, tuple) else f"`{default}`"


PAGES = {"options.md": options_page, "configuration.md": configuration_page}

if __name__ == "__main__":
    for name, make in PAGES.items():
        (DOCS / name).write_text(make())
