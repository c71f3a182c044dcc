"""The fault run's last part: mail goes through a daemon whose database is damaged."""

import sqlite3
from contextlib import closing

from spamd.errors import PyspamdError
from testkit.faults.checks import copies_by_recipient
from testkit.faults.site import SETUPS, recipients_of
from testkit.letters import ham, result

_PAGE = 4096


def check_damage(site):
    """The daemon must have stopped. Damage to the header shows at once, and to a table in use."""
    sound, daemon = site.database.read_bytes(), site.daemon
    with closing(sqlite3.connect(site.database)) as db:
        [[root]] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'deliveries'")
    for name, page in (("header", 0), ("history", root - 1)):
        damaged = sound[: page * _PAGE] + b"\xff" * _PAGE + sound[(page + 1) * _PAGE :]
        site.database.write_bytes(damaged)
        seen = len(daemon.log)
        with daemon:
            _verdicts(site)
            daemon.wait_for_log("restore a backup", seen)
            if _verdicts(site) != {"unscored"}:
                yield f"with a damaged {name}, mail was scored"
            try:
                daemon.train([ham(-100)], [])
                yield f"with a damaged {name}, a correction was acknowledged"
            except PyspamdError:
                pass
        if site.database.read_bytes() != damaged:
            yield f"a database with a damaged {name} was written to"
        site.database.write_bytes(sound)
        with daemon:
            if "unscored" in _verdicts(site):
                yield f"mail was unscored after a damaged {name} had been put right"
        sound = site.database.read_bytes()
    print("damage: to the header, and to a table")


def _verdicts(site):
    site.send(len(SETUPS))
    site.settle()
    copies, numbers = copies_by_recipient(site), range(site.count - len(SETUPS), site.count)
    return {result(copies[recipients_of(n)[0]][0].data)["verdict"] for n in numbers}
