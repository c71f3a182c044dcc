"""What the fuzzer checks, on seeded changes to its starting inputs."""

import random

import pytest

from testkit.fuzz.seeds import SEEDS, changed
from testkit.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_bytes_are_kept_and_no_split_of_the_input_changes_the_result(name):
    rng = random.Random(name)
    for _ in range(400):
        TARGETS[name](changed(rng.choice(SEEDS[name]), rng))
