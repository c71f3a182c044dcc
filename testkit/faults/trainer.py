"""A process that keeps correcting the filter, and notes what it was promised."""

import json
import random

from spamd.config import load_settings
from spamd.errors import PyspamdError
from spamd.mail.identity import identify
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.types import LabelledMessage
from testkit.letters import ham, spam

_MESSAGES = 400  # which all trainers share, so that they relabel them and disagree
_PAUSE_SECONDS = 0.3


def keep_training(config, user, folder, enough):
    rng, settings = random.Random(user), load_settings(config)
    allowed = {}  # for each message, the acknowledged label and those of failed tries since
    acknowledged = failed = 0
    while not enough.wait(_PAUSE_SECONDS):
        lessons = [_lesson(number, rng, user) for number in rng.sample(range(_MESSAGES), 2)]
        labels = {identify(lesson.message).hex(): lesson.label for lesson in lessons}
        try:
            with Pipeline(settings) as pipeline:
                pipeline.trainer.add_labels(lessons)
        except PyspamdError:
            failed += len(lessons)
            for identity, label in labels.items():
                allowed.setdefault(identity, [None]).append(label)
        else:
            acknowledged += len(lessons)
            allowed |= {identity: [label] for identity, label in labels.items()}
    notes = {"acknowledged": acknowledged, "failed": failed, "allowed": allowed}
    (folder / f"{user}.taught").write_text(json.dumps(notes))


def _lesson(number, rng, user):
    message, right = (spam(number), Label.SPAM) if number % 2 else (ham(number), Label.HAM)
    return LabelledMessage(message, rng.choice([right] * 12 + [None, None, *Label]), user)
