"""A YAML file read against the types of the settings, remembering the line of each key.

The type of a setting decides what its text means, not YAML's guess: `1e3` is a number where a
number belongs, and `no` stays text where text belongs.
"""

import difflib
from datetime import date
from pathlib import Path
from typing import Any, NoReturn

import yaml
from msgspec import inspect

from spamd.config.server_urls import is_url
from spamd.errors import ConfigError

SIZE_LIMIT = 1 << 20

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Document:
    """Keys are written as in messages: `costs.tagged_ham`, `listeners[0].address`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[str, int] = {}

    def read(self, schema: type) -> dict[str, Any]:
        """The fields of this Struct that the file sets, each of its declared type."""
        root = self._parse()
        kind = inspect.type_info(schema)
        assert isinstance(kind, inspect.StructType)
        if root is None or _is_empty(root):
            return {}
        self._lines[""] = root.start_mark.line + 1
        return self._fields(root, kind, "")

    def sets(self, key: str) -> bool:
        return key in self._lines

    def refuse(self, key: str, fix: str) -> NoReturn:
        """Raise ConfigError at the key's line, or at its section's if the file leaves it out."""
        line = self._lines.get(key) or self._lines.get(key.rpartition(".")[0])
        place = f"{self.path}, line {line}" if line else str(self.path)
        raise ConfigError(f"{place}: {key}: {fix}" if key else f"{place}: {fix}")

    def _parse(self) -> yaml.Node | None:
        try:
            with self.path.open("rb") as file:
                content = file.read(SIZE_LIMIT + 1)
        except FileNotFoundError:
            self.refuse("", "there is no such file. Correct the name, or write it with `init`")
        except OSError as error:
            self.refuse("", f"cannot read the configuration: {error.strerror}")
        if len(content) > SIZE_LIMIT:
            self.refuse("", "this is over 1 MiB, too large to be a configuration file")
        try:
            root: yaml.Node | None = yaml.compose(content, _LOADER)
        except yaml.MarkedYAMLError as error:
            self._refuse_syntax(error, content)
        except yaml.reader.ReaderError as error:
            self._lines[""] = content.count(b"\n", 0, error.position) + 1
            self.refuse("", "this is not UTF-8 text. Save the file as UTF-8")
        return root

    def _refuse_syntax(self, error: yaml.MarkedYAMLError, content: bytes) -> NoReturn:
        lines = content.decode(errors="replace").splitlines()
        mark = error.problem_mark
        # An open quote or bracket, or a missing colon, only shows further down.
        if error.context_mark and "block" not in (error.context or ""):
            mark = error.context_mark
        number = min(mark.line + 1 if mark else 1, len(lines))
        if error.problem_mark and _tab_indents(lines, error.problem_mark.line):
            number = error.problem_mark.line + 1
            fix = "a tab cannot indent YAML. Use spaces"
        elif pasted := [n for n, line in enumerate(lines, 1) if "\xa0" in line.partition("#")[0]]:
            number = pasted[0]
            fix = "this line holds a no-break space, as text copied from a page may. Type it again"
        elif "single document" in (error.context or ""):
            number = error.problem_mark.line + 1 if error.problem_mark else number
            fix = "a second YAML document starts here. Remove the `---`"
        else:
            fix = (
                f"not valid YAML ({error.problem}) near `{lines[number - 1].strip()[:60]}`. "
                "Write `key: value`, indent the keys of a section alike, "
                "and put quotes round text that starts with [ { * & ! % or @"
            )
        self._lines[""] = number
        self.refuse("", fix)

    def _value(self, node: yaml.Node, kind: inspect.Type, key: str) -> Any:
        if isinstance(kind, inspect.Metadata):  # a list, or one value in its place
            if isinstance(node, yaml.ScalarNode):
                return (self._value(node, inspect.StrType(), key),)
            kind = kind.type
        if isinstance(kind, inspect.UnionType):  # X | None, where None means "left out"
            kind = next(one for one in kind.types if not isinstance(one, inspect.NoneType))
        if isinstance(kind, inspect.StructType):
            return kind.cls(**self._fields(node, kind, key))
        if isinstance(kind, inspect.VarTupleType):
            if not isinstance(node, yaml.SequenceNode):
                self.refuse(key, "this must be a list. Start each entry with `- `, or use [a, b]")
            return tuple(
                self._entry(entry, kind.item_type, f"{key}[{index}]")
                for index, entry in enumerate(node.value)
            )
        if isinstance(kind, inspect.DictType):
            return self._entries(node, kind.value_type, key)
        if not isinstance(node, yaml.ScalarNode):
            self.refuse(key, "this must be one value. Put quotes round text with [ ] or { } in it")
        if not node.tag.startswith("tag:yaml.org,"):
            self.refuse(key, "put quotes round text that starts with !")
        if key == "database" and is_url(node.value):
            return node.value.strip()  # a Path would fold its slashes
        try:
            return _scalar(node.value, kind)
        except ValueError:
            self.refuse(key, f"{node.value[:60]!r} will not do. Write {_expected(kind)}")

    def _entry(self, node: yaml.Node, kind: inspect.Type, key: str) -> Any:
        self._lines[key] = node.start_mark.line + 1
        if _is_empty(node):
            self.refuse(key, "this entry is empty. Fill it in or remove it")
        return self._value(node, kind, key)

    def _entries(self, node: yaml.Node, kind: inspect.Type, section: str) -> dict[str, Any]:
        """A mapping whose keys are the user's own: addresses, so letter case does not count."""
        if not isinstance(node, yaml.MappingNode):
            self.refuse(section, "expected `address: value` lines")
        entries: dict[str, Any] = {}
        for name_node, value in node.value:
            name = self._value(name_node, inspect.StrType(), section).strip().lower()
            key = f"{section}.{name}"
            if first := self._lines.get(key):
                self._lines[key] = name_node.start_mark.line + 1
                self.refuse(key, f"already set on line {first}. Keep one of the two")
            entries[name] = self._entry(value, kind, key)
        return entries

    def _fields(self, node: yaml.Node, kind: inspect.StructType, section: str) -> dict[str, Any]:
        public = {one.encode_name: one for one in kind.fields if one.encode_name[0] != "_"}
        known = {name: one.type for name, one in public.items()}
        if not isinstance(node, yaml.MappingNode):
            self.refuse(section, f"expected `key: value` lines. The keys are {', '.join(known)}")
        fields = {}
        for name_node, value in _merged(node):
            name = name_node.value if isinstance(name_node, yaml.ScalarNode) else "?"
            key = f"{section}.{name}" if section else name
            first = self._lines.get(key)
            self._lines[key] = name_node.start_mark.line + 1
            if name not in known:
                self.refuse(key, f"unknown key. {_suggest(name, known)}")
            if first:
                self.refuse(key, f"already set on line {first}. Keep one of the two")
            if not _is_empty(value):
                fields[public[name].name] = self._value(value, known[name], key)
        for field in kind.fields:
            if section and field.required and field.name not in fields:
                self.refuse(f"{section}.{field.encode_name}", "this key is missing. Add it")
        return fields


def _merged(mapping: yaml.MappingNode) -> list[tuple[yaml.Node, yaml.Node]]:
    """A section or a list may come twice, as when lines from the manual are pasted at the end."""
    pairs: list[tuple[yaml.Node, yaml.Node]] = []
    places: dict[str, int] = {}
    for name, value in mapping.value:
        place = places.setdefault(str(name.value), len(pairs))
        earlier = pairs[place][1] if place < len(pairs) else None
        if earlier and isinstance(value, yaml.CollectionNode) and _is_empty(earlier):
            pairs[place] = name, value
        elif isinstance(earlier, yaml.CollectionNode) and type(value) is type(earlier):
            both = type(earlier)(earlier.tag, earlier.value + value.value, earlier.start_mark)
            pairs[place] = pairs[place][0], both
        else:
            pairs.append((name, value))
    return pairs


def _is_empty(node: yaml.Node) -> bool:
    """Nothing after the colon, `~` or `null`: the default applies."""
    return bool(node.tag == "tag:yaml.org,2002:null")


def _tab_indents(lines: list[str], index: int) -> bool:
    return index < len(lines) and lines[index].lstrip(" ").startswith("\t")


def _scalar(text: str, kind: inspect.Type) -> Any:
    match kind:
        case inspect.BoolType() if text.lower() in _SWITCH:
            return _SWITCH[text.lower()]
        case inspect.LiteralType() if text.lower() in kind.values:
            return text.lower()
        case inspect.IntType() | inspect.FloatType():
            number = float(text)
            assert kind.ge is not None and kind.le is not None, "every number has a range"
            if kind.ge <= number <= kind.le:  # false for nan
                if isinstance(kind, inspect.FloatType):
                    return number
                if number.is_integer():
                    return int(number)
        case inspect.DateType():
            return date.fromisoformat(text.strip())
        case inspect.StrType() if "\0" not in text:
            return text
        case inspect.CustomType() if text.strip() and "\0" not in text:
            return kind.cls(text)
    raise ValueError(text)


def _expected(kind: inspect.Type) -> str:
    match kind:
        case inspect.BoolType():
            return "true or false"
        case inspect.LiteralType():
            return " or ".join(map(str, kind.values))
        case inspect.IntType():
            return f"a whole number from {kind.ge} to {kind.le}"
        case inspect.FloatType():
            return f"a number from {kind.ge:g} to {kind.le:.0f}"
        case inspect.DateType():
            return "a date, as 2027-01-31"
        case inspect.CustomType():
            return "a path"
    return "plain text"


def _suggest(name: str, known: dict[str, inspect.Type]) -> str:
    for section, kind in known.items():
        inner = kind.item_type if isinstance(kind, inspect.VarTupleType) else kind
        if isinstance(inner, inspect.StructType) and name in (f.name for f in inner.fields):
            return f"Indent it under `{section}:`"
    if not name.isascii():
        return "It holds a character outside ASCII, such as a no-break space. Type it again"
    if close := difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.7):
        return f"Did you mean `{close[0]}`?"
    return f"Remove it, or use one of {', '.join(known)}"
