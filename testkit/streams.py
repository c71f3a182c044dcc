"""A generated corpus with a TREC index."""

from email.utils import formatdate
from pathlib import Path

from testkit import letters

START = 1798761600
HOUR = 3600


def write_stream(folder, labels, swapped=None):
    """A message an hour, from a string such as "hhs". `swapped` puts others at some places."""
    Path(folder).mkdir()
    lines = []
    for place, letter in enumerate(labels):
        label = {"h": "ham", "s": "spam"}[letter]
        message = (swapped or {}).get(place) or getattr(letters, label)(place)
        hop = f"Received: by mx.example.org; {formatdate(START + place * HOUR)}\r\n"
        Path(folder, f"{place}.eml").write_bytes(hop.encode() + message)
        lines.append(f"{label} {place}.eml\n")
    Path(folder, "index").write_text("".join(lines))
    return f"{folder}/index"
