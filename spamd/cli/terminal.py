"""Text for a person's terminal. Mail and file names are written by strangers."""

import sys
import time


def escape(text: str) -> str:
    """One line, with control and invisible characters spelt out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(line: str = "") -> None:
    print(escape(line))


def warn(line: str) -> None:
    print(f"pyspamd: {escape(line)}", file=sys.stderr)


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))
