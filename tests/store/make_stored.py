"""Stores a small database of the present format: python -m tests.store.make_stored

Run it when a format is added. The files of released formats are never made again.
"""

import gzip
import tempfile
from pathlib import Path

from spamd.model.labels import Label, Source
from spamd.store.backup import back_up
from spamd.store.database import FORMAT_VERSION
from spamd.types import LabelledMessage
from testkit.letters import ham, spam
from testkit.post import founding, newsletter
from testkit.sites import Host

FOLDER = Path(__file__).with_name("formats")
ANN = "ann@example.org"

_CENTURY = 100 * 365 * 86400


def fill(site):
    site.pipeline.trainer.add_labels(founding(4))
    site.deliver(newsletter(0), ANN, "bob@example.org")
    site.deliver(ham(50), ANN)
    site.pipeline.trainer.add_labels(
        [LabelledMessage(newsletter(0), Label.HAM, ANN, Source.REPORT)]
    )
    site.pipeline.trainer.add_labels([LabelledMessage(newsletter(0), Label.SPAM, ANN, Source.MOVE)])
    teaching = site.pipeline.trainer.pack_label(LabelledMessage(spam(50), Label.SPAM))
    with site.writer() as writer:
        writer.add_labels([teaching])  # and not studied, as after a crash
    # So that no later run of the tests finds them expired.
    site.rows(f"UPDATE deliveries SET time = time + {_CENTURY}")
    site.rows(f"UPDATE messages SET seen = seen + {_CENTURY} WHERE seen")
    site.rows(f"UPDATE former_labels SET until = until + {_CENTURY}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        fill(site := Host(Path(name)))
        back_up(site.files, backup := Path(name, "backup"))
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / f"{FORMAT_VERSION}.db.gz").write_bytes(
            gzip.compress(backup.read_bytes(), mtime=0)
        )
