import asyncio
import os
import sys
from pathlib import Path

import pytest

from spamd.config import Settings
from spamd.daemon.chores import follow_categories
from spamd.pipeline import Pipeline


def test_no_learner_of_categories_outlives_its_worker(tmp_path, monkeypatch):
    (slow := tmp_path / "python").write_text('#!/bin/sh\necho $$ > "$0.pid"\nexec sleep 60\n')
    slow.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(slow))
    (tmp_path / "mail.db.categories").mkdir()
    noted = Path(f"{slow}.pid")

    async def start_and_stop(pipeline):
        chore = asyncio.create_task(follow_categories(pipeline))
        while not (noted.exists() and noted.read_text()):
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.1)
        chore.cancel()

    with Pipeline(Settings(database=tmp_path / "mail.db")) as pipeline:
        asyncio.run(asyncio.wait_for(start_and_stop(pipeline), 30))
    with pytest.raises(ProcessLookupError):
        os.kill(int(noted.read_text()), 0)
