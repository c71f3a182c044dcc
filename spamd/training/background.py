"""Labels that arrive at a listener, added on a thread so that mail flows meanwhile."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from spamd.config import Settings
from spamd.store.records import LabelOutcome
from spamd.training.trainer import Trainer
from spamd.types import LabelledMessage

_thread = ThreadPoolExecutor(1, "training")  # starts at the first label, so after the fork


async def add_labels(
    settings: Settings, labels: Iterable[LabelledMessage]
) -> Counter[LabelOutcome]:
    """As `Trainer.add_labels`, errors included. `labels` is consumed on the other thread."""

    def add() -> Counter[LabelOutcome]:
        with Trainer(settings, daemon=True) as trainer:  # the worker's own is for its thread alone
            return trainer.add_labels(labels)

    return await asyncio.get_running_loop().run_in_executor(_thread, add)
