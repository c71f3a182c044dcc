"""Change values in the configuration file, and leave every other byte of it alone."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import yaml
from msgspec.structs import replace
from w3lib.encoding import read_bom

from spamd.config.document import Document
from spamd.config.load import load_settings
from spamd.config.settings import Costs, Settings
from spamd.errors import ConfigError


def write_costs(config: Path, changes: dict[str, float]) -> None:
    """The file is replaced at once, and only by one that differs in nothing but these costs."""
    path = config.resolve()  # a link stays a link
    wanted = Document(config).read(Settings)
    wanted["costs"] = replace(wanted.get("costs", Costs()), **changes)
    content = path.read_bytes()
    encoding = read_bom(content)[0] or "utf-8"
    text = content.decode(encoding)
    bom = "\ufeff" * text.startswith("\ufeff")
    text = text.removeprefix(bom)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".pyspamd-") as folder:
        draft = Path(folder, path.name)
        try:
            for key, value in changes.items():
                text = _with_value(text, "costs", key, f"{value:.15g}")
            with draft.open("wb") as file:
                file.write((bom + text).encode(encoding))
                file.flush()
                os.fsync(file.fileno())
            load_settings(draft)
            sound = Document(draft).read(Settings) == wanted
        except ConfigError, yaml.YAMLError:
            sound = False
        if not sound:
            values = ", ".join(f"{key}: {value:.15g}" for key, value in changes.items())
            raise ConfigError(
                f"{config} was left as it is: other settings in it depend on these costs. "
                f"Under `costs`, set {values} yourself"
            )
        status = path.stat()
        os.chown(draft, status.st_uid, status.st_gid)  # the daemon must still be able to read it
        shutil.copymode(path, draft)
        draft.replace(path)


def _with_value(text: str, section: str, key: str, value: str) -> str:
    end = "\r\n" if "\r\n" in text else "\n"
    entry = f"{key}: {value}"
    root = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(root, yaml.MappingNode):
        return _add_line(text, len(text), f"{section}:{end}  {entry}", end)
    if not (found := _find(root, section)):
        if root.flow_style:
            return _add_in_braces(text, root, f'"{section}": {{{entry}}}')
        indent = " " * root.value[0][0].start_mark.column
        lines = f"{indent}{section}:{end}{indent}  {entry}"
        return _add_line(text, root.end_mark.index, lines, end)
    name, inner = found
    if isinstance(inner, yaml.MappingNode):
        if old := _find(inner, key):
            return _put(text, old[1], value)
        if inner.flow_style:
            return _add_in_braces(text, inner, entry)
        indent = " " * inner.value[0][0].start_mark.column
    elif inner.value or root.flow_style:  # ~ or null
        return _put(text, inner, f"{{{entry}}}")
    else:
        indent = " " * (name.start_mark.column + 2)
    return _add_line(text, _place_for(key, text, name), indent + entry, end)


def _place_for(key: str, text: str, section: yaml.Node) -> int:
    """Beneath the comment that shows the key's default, or else beneath the section's name."""
    inside = rf"(?: {{{section.start_mark.column + 1}}}.*| *#.*|\s*?)\n"
    place = re.compile(rf".*\n?(?:(?>{inside})*? *# *{key}:.*\n?)?")
    found = place.match(text, section.end_mark.index)
    assert found, "every part of the pattern is optional"
    return found.end()


def _find(mapping: yaml.MappingNode, key: str) -> tuple[yaml.Node, yaml.Node] | None:
    return next((pair for pair in mapping.value if pair[0].value == key), None)


def _put(text: str, node: yaml.Node, value: str) -> str:
    start, end = node.start_mark.index, node.end_mark.index
    return text[:start] + (" " if start == end else "") + value + text[end:]


def _add_in_braces(text: str, mapping: yaml.MappingNode, entry: str) -> str:
    at = text.index("{", mapping.start_mark.index) + 1
    return text[:at] + entry + (", " if mapping.value else "") + text[at:]


def _add_line(text: str, at: int, line: str, end: str) -> str:
    before = text[:at]
    return before + (end if before and not before.endswith("\n") else "") + line + end + text[at:]
