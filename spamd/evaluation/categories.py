"""Replaying a mailbox's folders: each message is guessed, and then learned."""

from collections.abc import Iterator
from pathlib import Path

from spamd.categories.classifier import Guess
from spamd.categories.features import tokens_of
from spamd.categories.learner import Example, Learner
from spamd.mail.read import read_excerpt


def replay_categories(
    entries: list[tuple[str, Path]], precision: float
) -> Iterator[tuple[str, Guess | None]]:
    learner = Learner.of(list(dict.fromkeys(name for name, _ in entries)), precision)
    for name, path in entries:
        learner.learn(example := Example(tokens_of(read_excerpt(path.read_bytes())), name))
        yield name, example.guess


def result_line(name: str, guess: Guess | None) -> str:
    guess = guess or Guess("-", 0)
    return f"{name} {guess.category} {guess.probability:.4f} {'filed' if guess.sure else 'left'}\n"
