"""Compare what pyspamd reads with what the standard library's `email` and `html.parser` read.

    python -m bench.interop.compare_email [--show] FOLDER...

Prints one table row for each folder. --show also lists every disagreement.
"""

import argparse
import email
import re
import time
from collections import Counter
from collections.abc import Iterator
from email.header import decode_header, make_header
from email.message import Message
from email.utils import getaddresses
from html.parser import HTMLParser

from spamd.mail.addresses import parse_addresses
from spamd.mail.excerpt import Excerpt
from spamd.mail.headers import skip_preamble
from spamd.mail.mailbox_files import Found
from spamd.mail.mailboxes import read_path
from spamd.mail.read import read_message
from spamd.mail.subjects import strip_subject_tags

CHECKS = ("parts", "filenames", "subject", "from", "text")
TEXT_COMPARED = 1000  # letters and digits of the first text part that a reader is shown
PIECE = 10
LEAST_SHARE = 0.9


class TextOfHtml(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.text = ""

    def handle_data(self, data: str) -> None:
        if self.cdata_elem is None:
            self.text += data


def letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def decoded(value: str) -> str:
    return str(make_header(decode_header(value)))


def reference_parts(message: Message) -> Iterator[Message]:
    yield message
    # `email` also splits a delivery report's fields into parts.
    if message.is_multipart() and message.get_content_type() != "message/delivery-status":
        for child in message.get_payload():
            yield from reference_parts(child)


def reference_text(parts: list[Message]) -> str:
    for part in parts:
        kind = part.get_content_type()
        if kind in ("text/plain", "text/html") and part.get_content_disposition() != "attachment":
            text = part.get_payload(decode=True).decode(part.get_content_charset() or "ascii")
            if kind == "text/html":
                parser = TextOfHtml()
                parser.feed(text)
                parser.close()
                text = parser.text
            # We leave out signatures and ciphertext on purpose.
            return letters(text.partition("-----BEGIN ")[0])[:TEXT_COMPARED]
    return ""


def compare(check: str, message: Message, excerpt: Excerpt) -> tuple[object, object]:
    """Ours and theirs. Raises where the standard library has no answer to compare with."""
    parts = list(reference_parts(message))
    if check == "parts":
        theirs = [part.get_content_type() for part in parts]
        return [part.content_type for part in excerpt.parts][:40], theirs[:40]
    if check == "filenames":
        names = [letters(decoded(part.get_filename(""))) for part in parts[:40]]
        ours = [letters(part.filename) for part in excerpt.parts[:40]]
        return list(filter(None, ours)), list(filter(None, names))
    if check == "subject":
        subject = " ".join(decoded(message.get("subject", "")).split())
        if "\ufffd" in subject:
            raise UnicodeError
        return letters(excerpt.header("subject"))[:500], letters(strip_subject_tags(subject))[:500]
    if check == "from":
        addresses = [pair[1] for pair in getaddresses([message.get("from", "")]) if "@" in pair[1]]
        return parse_addresses(excerpt.header("from"))[0][1] if addresses else "", addresses[0]
    text = reference_text(parts)
    read = letters(excerpt.text + excerpt.hidden + excerpt.alternative)
    pieces = [text[start : start + PIECE] for start in range(0, len(text), PIECE)]
    missing = [piece for piece in pieces if piece not in read]
    return [], missing if len(missing) > 2 + (1 - LEAST_SHARE) * len(pieces) else []


def compare_folder(folder: str, show: bool) -> None:
    messages = 0
    seconds = 0.0
    compared: Counter[str] = Counter()
    differ: Counter[str] = Counter()
    for found in read_path(folder):
        if not isinstance(found, Found):
            continue
        messages += 1
        started = time.process_time()
        _, excerpt = read_message(found.message)
        seconds += time.process_time() - started
        message = email.message_from_bytes(found.message[skip_preamble(found.message) :])
        for check in CHECKS:
            try:
                ours, theirs = compare(check, message, excerpt)
            except LookupError, ValueError, AssertionError, email.errors.MessageError:
                continue
            compared[check] += 1
            if ours != theirs:
                differ[check] += 1
                if show:
                    print(f"{check} {found.source}: ours {ours!a:.150} theirs {theirs!a:.150}")
    cells = " | ".join(f"{differ[check]} of {compared[check]}" for check in CHECKS)
    print(f"| {folder} | {messages} | {cells} | {seconds / max(messages, 1) * 1000:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true")
    parser.add_argument("folders", nargs="+")
    arguments = parser.parse_args()
    print(f"| Folder | Messages | {' | '.join(CHECKS)} | ms a message |")
    for folder in arguments.folders:
        compare_folder(folder, arguments.show)


if __name__ == "__main__":
    main()
