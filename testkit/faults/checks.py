"""What must hold after a fault run. Each check prints its figures and yields what went wrong."""

import json
import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spamd.model.learner import Learner
from spamd.store.files import DatabaseFiles
from spamd.store.model_file import ModelFile
from spamd.store.tables import counts, ledger
from testkit.faults.site import letter, recipients_of, setup_of
from testkit.letters import result, without_marks

_IN_FLIGHT_SECONDS = 1.0  # from a next hop taking a copy to our passing its answer on
_MEMORY_GROWTH = 5e6
_WAL_LIMIT = 16e6


def copies_by_recipient(site):
    copies = defaultdict(list)
    for copy in sorted(site.arrived(), key=lambda copy: copy.time):
        for command in copy.rcpts:
            copies[command.split()[1]].append(copy)
    return copies


def check_mail(site):
    copies, seen = copies_by_recipient(site), Counter()
    for number, answer in sorted(site.answers.items()):
        if not answer.startswith(b"250"):
            yield f"message {number} was not accepted: {answer}"
            continue
        seen["accepted"] += 1
        for recipient in recipients_of(number):
            if not (its := copies.pop(recipient, None)):
                yield f"message {number} was lost"
                continue
            seen["deliveries"] += 1
            seen["unscored"] += result(its[-1].data)["verdict"] == "unscored"
            if any(without_marks(copy.data) != letter(number) for copy in its):
                yield f"message {number} was damaged"
            for copy in its[:-1]:
                if setup_of(number) != "milter" and (cause := _excuse(site, copy)):
                    seen[f"duplicates after {cause}"] += 1
                else:
                    yield f"message {number} came again for no reason"
    for recipient in copies:
        yield f"a bounce or other stray mail went {recipient}"
    for name, postfix in site.postfixes.items():
        if "status=bounced" in postfix.log:
            yield f"Postfix bounced mail in the {name} set-up"
    print(f"mail: {len(site.answers)} sent, put off {site.retries} times; {dict(seen)}")


def _excuse(site, copy):
    """A copy comes again unavoidably if the answer to it cannot have reached Postfix."""
    if copy.broken_off:
        return "a broken reply"
    near = any(
        start - _IN_FLIGHT_SECONDS <= copy.time <= end + _IN_FLIGHT_SECONDS
        for start, end in site.breaks
    )
    return "a kill or stop" if near else ""


def check_corrections(site):
    seen = Counter()
    if any(trainer.exitcode for trainer in site.trainers):
        yield "a trainer crashed"
    query = "SELECT identity, label FROM labels JOIN messages m ON m.id = message WHERE user = ?"
    with closing(sqlite3.connect(site.database)) as db:
        for path in site.folder.glob("*.taught"):
            notes = json.loads(path.read_text())
            stored = {identity.hex(): label for identity, label in db.execute(query, [path.stem])}
            for identity in stored.keys() | notes["allowed"].keys():
                if stored.get(identity) not in notes["allowed"].get(identity, ()):
                    yield f"{path.stem}'s correction of {identity} was lost"
            seen.update(acknowledged=notes["acknowledged"], failed=notes["failed"])
    if not seen["acknowledged"]:
        yield "no correction was acknowledged"
    print(f"corrections: {dict(seen)}")


def check_sums(database):
    """The daemon must have stopped. With every step taken out of the rows, nothing may be left."""
    with closing(sqlite3.connect(database)) as db:
        if (verdict := db.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
            yield f"the database is damaged: {verdict}"
        labels = db.execute("SELECT message, user, label = 'spam' FROM labels WHERE NOT retired")
        if set(labels) != set(db.execute("SELECT message, user, is_spam FROM steps")):
            yield "the steps are not those of the labels"
        rows = np.array(db.execute("SELECT key, spam, ham, z, q FROM tokens").fetchall())
        mirrored = ModelFile.open(DatabaseFiles(database).model_file).model
        if (mirrored.table.look_up(rows[:, 0].copy()) != rows[:, 1:]).any():
            yield "the mirror differs from the token rows"
        steps, model = counts.read_updates(db), counts.read_model(db, counts.read_site(db).salt)
        learner = Learner(model, steps, partial(ledger.excerpt_of, db))
        for message in {step.message for step in steps}:
            learner.hold(message, [])
        if left := np.count_nonzero(learner.model.table.sums.any(axis=1)):
            yield f"{left} token rows differ from the sum of the steps"
    print(f"sums: {len(rows)} token rows against {len(steps)} steps")


class Usage(NamedTuple):
    messages: int
    memory: int  # of all the daemon's processes, less mapped files
    descriptors: int
    wal: int

    @classmethod
    def of(cls, site):
        processes = [Path(f"/proc/{pid}") for pid in (site.daemon.process.pid, *site.daemon.pids())]
        sizes = [re.search(r"RssAnon:\s*(\d+)", (p / "status").read_text()) for p in processes]
        return cls(
            site.count,
            1024 * sum(int(size[1]) for size in sizes),
            sum(len(list((process / "fd").iterdir())) for process in processes),
            Path(f"{site.database}-wal").stat().st_size,
        )


def check_usage(usages):
    """Of the same processes, at rest between rounds."""
    for each in usages:
        print(
            f"after {each.messages} messages: memory {each.memory / 1e6:.1f} MB, "
            f"{each.descriptors} descriptors, WAL {each.wal / 1e6:.1f} MB"
        )
    first, last = usages[0], usages[-1]
    if last.memory > first.memory + _MEMORY_GROWTH:
        yield "memory grew"
    if last.descriptors > first.descriptors + 2 * 3:  # each trainer may be talking to the writer
        yield "descriptors grew"
    if max(each.wal for each in usages) > _WAL_LIMIT:
        yield "the WAL grew"


def check_log(site):
    if "Traceback" in (log := site.daemon.log):
        yield f"the daemon logged {log[log.index('Traceback') :][:3000]}"
