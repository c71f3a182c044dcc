import asyncio
import os
import time

from spamd.config import Settings
from spamd.feedback.dovecot import Move, Moves
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from testkit.letters import ham


def test_a_move_is_synced_before_its_answer_and_ordered_whatever_the_clock_does(
    tmp_path, monkeypatch
):
    settings, synced, fsync = Settings(database=tmp_path / "mail.db"), [], os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda fd: synced.append(os.path.realpath(f"/proc/self/fd/{fd}")) or fsync(fd)
    )

    async def move_and_back():
        moves = Moves(settings)
        await moves.add(Move(ham(), Label.SPAM, b"ann"))
        assert synced[-2].endswith(".draft") and synced[-1].endswith(".moves")
        with monkeypatch.context() as patch:
            patch.setattr(time, "time_ns", lambda: 1)
            await moves.add(Move(ham(), Label.HAM, b"ann", b"INBOX"))
        await moves._learning

    asyncio.run(move_and_back())
    with Pipeline(settings) as pipeline:
        assert pipeline.explain(ham(), "ann").label == "ham"
