"""Checking many messages: a batch at a time, and on every core once there are enough."""

import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from spamd.categories.user_model import Sorting
from spamd.decision import Decision
from spamd.pipeline import Pipeline
from spamd.types import ParsedMessage, parsed

Checked = tuple[str, Decision, Sorting]
Batch = list[tuple[str, bytes | ParsedMessage]]

_BATCH_MESSAGES, _BATCH_BYTES = 40, 4 << 20
_BATCHES_ALONE = 1  # starting processes costs about as much as checking this
_MOST_PROCESSES = 8

_workers_filter: Pipeline


def check_all(
    pipeline: Pipeline, mail: Iterable[tuple[str, bytes | ParsedMessage]], user: str
) -> Iterator[Checked]:
    """Each source with its decision, in input order."""
    batches = _batches(mail)
    cores = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    for batch in islice(batches, _BATCHES_ALONE if cores > 1 else None):
        yield from _checked(pipeline, batch, user)
    if not (first := next(batches, None)):
        return
    from concurrent.futures import Future, ProcessPoolExecutor
    from multiprocessing import get_context

    pipeline.close()  # no connection may cross a fork; the model that it has found does
    with ProcessPoolExecutor(cores, get_context("fork"), _adopt, (pipeline,)) as pool:
        waiting: deque[Future[list[Checked]]] = deque()
        for batch in chain([first], batches):
            waiting.append(pool.submit(_check_in_worker, batch, user))
            if len(waiting) > 2 * cores:
                yield from waiting.popleft().result()
        for future in waiting:
            yield from future.result()


def _batches(mail: Iterable[tuple[str, bytes | ParsedMessage]]) -> Iterator[Batch]:
    batch, size = Batch(), 0
    for source, message in mail:
        batch.append((source, message))
        size += len(message) if isinstance(message, bytes) else 0
        if len(batch) == _BATCH_MESSAGES or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _checked(pipeline: Pipeline, batch: Batch, user: str) -> list[Checked]:
    decisions = pipeline.check_batch([message for _, message in batch], user)
    sorts = pipeline.sorts_for(user)
    return [
        (
            source,
            decision,
            pipeline.sorting(parsed(message).excerpt, user)
            if sorts and not decision.tagged
            else Sorting(),
        )
        for (source, message), decision in zip(batch, decisions, strict=True)
    ]


def _adopt(pipeline: Pipeline) -> None:
    global _workers_filter
    _workers_filter = pipeline
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Or a worker would wait for ever, holding the output open, once its parent is killed."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(os.EX_SOFTWARE)


def _check_in_worker(batch: Batch, user: str) -> list[Checked]:
    return _checked(_workers_filter, batch, user)
