"""Long allow and deny lists, in files with one entry a line."""

from pathlib import Path

from spamd.config.senders import parse_entry

SIZE_LIMIT = 32 << 20


def read_list_file(path: Path) -> list[str]:
    """Raises OSError and ValueError."""
    if path.stat().st_size > SIZE_LIMIT:
        raise ValueError("it is over 32 MiB")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeError:
        raise ValueError("it is not UTF-8 text. Save it as UTF-8") from None
    entries = []
    for number, line in enumerate(lines, 1):
        if entry := line.partition("#")[0].strip():
            try:
                parse_entry(entry)
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
            entries.append(entry)
    return entries
