"""Train on every second message of a corpus, and send the rest through Postfix and the proxy.

    python -m bench.interop.postfix INDEX [--snippet before-queue|after-queue] [--reject]

INDEX has a line "spam|ham PATH" for each message. Needs root, to start a private Postfix. Exits
with 1 unless every message that was accepted arrived once and intact, and no good one was refused.
"""

import argparse
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from testkit.daemon import Daemon
from testkit.letters import as_sent, result
from testkit.next_hop import NextHop
from testkit.postfix import OUTSIDE, Postfix
from testkit.talk import send

SENDERS_AT_ONCE = 4
# Written apart from the proxy's own pattern, so that the check does not share its mistakes.
FORGERY = re.compile(
    rb"(?im)^X-(?:Spam-(?:Flag|Status|Level)|Pyspamd-\S*?)[ \t]*:.*\n(?:[ \t].*\n)*"
)


def read_corpus(index):
    for line in index.read_text().splitlines():
        label, name = line.split(None, 1)
        text = re.sub(rb"\AFrom .*\n", b"", (index.parent / name).read_bytes())
        yield label, re.sub(rb"\r?\n", b"\r\n", text.removesuffix(b"\n") + b"\n")


def without_forgeries(message):
    header, blank, body = message.partition(b"\r\n\r\n")
    return FORGERY.sub(b"", header + blank[:2]) + blank[2:] + body


def send_all(postfix, mailboxes, messages):
    """Postfix's answer to each message, and the copies that arrived, told apart by recipient."""

    def send_one(number):
        recipient = b"TO:<%d@example.org>" % number
        return send(postfix.port, messages[number], OUTSIDE, recipients=[recipient])

    with ThreadPoolExecutor(SENDERS_AT_ONCE) as pool:
        answers = list(pool.map(send_one, range(len(messages))))
    postfix.wait_until_empty(600)
    copies = defaultdict(list)
    for arrived in mailboxes.messages:
        copies[arrived.rcpts[0].split()[1]].append(arrived.data)
    return answers, [copies[b"TO:<%d@example.org>" % n] for n in range(len(messages))]


def through_postfix_alone(messages):
    """Postfix itself drops Return-Path, mends broken headers and more. That is not damage by us."""
    with NextHop() as mailboxes, Postfix(None, mailboxes) as postfix:
        _, copies = send_all(postfix, mailboxes, messages)
    return [
        re.sub(rb"\AReceived: .*\n(?:\t.*\n)*", b"", each[0]) if each else None for each in copies
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("index", type=Path)
    parser.add_argument("--snippet", choices=["before-queue", "after-queue"], action="append")
    parser.add_argument("--reject", action="store_true", help="set reject: true")
    arguments = parser.parse_args()
    corpus = list(read_corpus(arguments.index))
    labels, messages = zip(*corpus[1::2], strict=True)
    expected = through_postfix_alone([without_forgeries(each) for each in messages])
    faults = 0
    for snippet in arguments.snippet or ["before-queue", "after-queue"]:
        with (
            tempfile.TemporaryDirectory() as folder,
            NextHop() as mailboxes,
            Postfix(snippet, mailboxes) as postfix,
        ):
            listener = postfix.listener | {"reject": arguments.reject}
            daemon = Daemon(folder, postfix.return_url, listener, workers=2)
            daemon.train(*([m for label, m in corpus[::2] if label == k] for k in ("ham", "spam")))
            with daemon:
                started, cpu = time.monotonic(), daemon.cpu_seconds()
                answers, copies = send_all(postfix, mailboxes, messages)
                seconds, cpu = time.monotonic() - started, daemon.cpu_seconds() - cpu
        print(f"{snippet}: {len(messages)} sent in {seconds:.0f} s")
        print(f"  CPU of all pyspamd's processes: {1000 * cpu / len(messages):.2f} ms a message")
        faults += report(labels, answers, copies, expected)
    return 1 if faults else 0


def report(labels, answers, copies, expected):
    intact, faults, verdicts = 0, 0, Counter()
    for number, label in enumerate(labels):
        answer, arrived, fault = answers[number], copies[number], ""
        if answer.startswith(b"550 5.7.1 Refused as spam") and not arrived:
            verdicts[label, "refused"] += 1
            fault = "good mail was refused" if label == "ham" else ""
        elif not answer.startswith(b"250") or len(arrived) != 1:
            fault = f"{len(arrived)} copies after {answer!r}"
        else:
            verdicts[label, result(arrived[0])["verdict"]] += 1
            if as_sent(arrived[0]) == expected[number]:
                intact += 1
            else:
                fault = "differs from the copy that Postfix alone delivers"
        if fault:
            faults += 1
            print(f"  FAULT, line {2 * number + 2} of the index: {fault}")
    print(f"  delivered once and intact: {intact}; faults: {faults}")
    for label in ("ham", "spam"):
        total = labels.count(label)
        tagged, refused = verdicts[label, "spam"], verdicts[label, "refused"]
        print(
            f"  {label}: {tagged} tagged and {refused} refused of {total} "
            f"({(tagged + refused) / max(total, 1):.2%}); "
            f"{verdicts[label, 'unsure']} unsure, {verdicts[label, 'unscored']} unscored"
        )
    return faults


if __name__ == "__main__":
    sys.exit(main())
