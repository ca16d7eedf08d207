"""The fuzz targets still run. Fuzzing itself is `python -m tests.fuzz.run`."""

import random

import pytest

from tests.fuzz import configuration, requests
from tests.fuzz.grafts import Grafts


@pytest.mark.parametrize("module", [configuration, requests], ids=["configuration", "requests"])
def test_a_target_takes_its_seeds_whole_and_changed(module):
    chance, seeds = random.Random(1), module.seeds()
    grafts = Grafts(seeds)
    for seed in seeds:
        module.target(seed)
        at = chance.randrange(len(seed))
        module.target(seed[:at] + chance.randbytes(1) + seed[at + 1 :])
        module.target(grafts.mutate(seed, chance) or b"")
