"""The fuzz targets still run. Fuzzing itself is `python -m tests.fuzz.run`."""

import random

import pytest

from tests.fuzz import configuration, requests


@pytest.mark.parametrize("module", [configuration, requests], ids=["configuration", "requests"])
def test_a_target_takes_its_seeds_whole_and_with_a_byte_changed(module):
    chance = random.Random(1)
    for seed in module.seeds():
        module.target(seed)
        for _ in range(3):
            at = chance.randrange(len(seed))
            module.target(seed[:at] + chance.randbytes(1) + seed[at + 1 :])
