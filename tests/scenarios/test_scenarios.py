"""Plays every scenario file. Those in recorded/ hold what YuniKorn did; the rest were worked out from the rules."""

from dataclasses import replace
from pathlib import Path

import pytest

from rota_schemas.events import TurnClosed
from rota_simulator.scenario import Player, read_scenario
from rota_simulator.scenario.format import Step

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("*/*.yaml"))
each_file = pytest.mark.parametrize("path", FILES, ids=[f"{path.parent.name}/{path.stem}" for path in FILES])


@each_file
def test_scenario(path):
    Player(read_scenario(path)).check()


@each_file
def test_a_core_restarted_around_every_wait_decides_the_same(path):
    scenario = read_scenario(path)
    restart, idle = Step(restart="core"), Step(release={"key": "no-such-key"})

    def decisions(extra):
        steps = [each for step in scenario.steps for each in ([extra, step, extra] if step.wait else [step])]
        player = Player(replace(scenario, steps=steps))
        list(player.play())
        return [event for event in player.events if not isinstance(event, TurnClosed)]

    assert decisions(restart) == decisions(idle)
