"""Scenarios: unit tests for a queue configuration, played through the real scheduler."""

from rota_simulator.scenario.format import Scenario, read_scenario
from rota_simulator.scenario.player import Player

__all__ = ["Player", "Scenario", "read_scenario"]
