"""What the fuzzer checks, on seeded changes to its starting inputs."""

import random

import pytest

from testkit.fuzz.seeds import SEEDS, WORDS
from testkit.fuzz.targets import TARGETS


def changed(data, rng):
    for _ in range(rng.randrange(5)):
        start, other = rng.randint(0, len(data)), rng.randint(0, len(data))
        new = rng.choice([rng.choice(WORDS), rng.randbytes(1), b"", data[other : other + 40]])
        data = data[:start] + new + data[start + rng.choice([0, 1, len(new), 30]) :]
    return data


@pytest.mark.parametrize("name", TARGETS)
def test_bytes_are_kept_and_no_split_of_the_input_changes_the_result(name):
    rng = random.Random(name)
    for _ in range(400):
        TARGETS[name](changed(rng.choice(SEEDS[name]), rng))
