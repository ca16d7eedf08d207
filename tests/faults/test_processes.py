"""Real cores are killed, stopped and frozen under load. No request is lost, and none is applied twice."""

import asyncio
import random
import signal

import pytest

from tests.support.kafka import fresh_address
from tests.support.processes import eventually


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("kills", [2, pytest.param(50, marks=pytest.mark.long)])
async def test_the_leader_is_killed(address, start_core, under_load, kills):
    moments = random.Random(kills)
    leader = await start_core(address, "leading")
    async with under_load(address) as load:
        for _ in range(kills):
            standby = await start_core(address, "standing by")
            await asyncio.sleep(moments.random() / 5)  # so that the kills fall in every phase of a commit
            leader.kill()
            await load.goes_on()
            assert standby.said("leading")
            leader = standby
    assert load.repeats == 0


async def test_sigterm_hands_over_without_waiting_for_the_session(address, start_core, under_load):
    never = ("--session-timeout", 1000)
    leader = await start_core(address, "leading", *never)
    async with under_load(address) as load:
        standby = await start_core(address, "standing by", *never)
        await load.goes_on()
        assert not standby.said("leading")
        assert await asyncio.to_thread(leader.stop) == 0
    assert load.repeats == 0


async def test_a_frozen_leader_wakes_to_commit_nothing_and_stands_by(kafka, tmp_path, start_core, under_load):
    address = fresh_address(tmp_path, kafka)
    zombie = await start_core(address, "leading")
    async with under_load(address) as load:
        successor = await start_core(address, "standing by")
        zombie.process.send_signal(signal.SIGSTOP)
        await eventually(lambda: successor.said("leading"))
        await load.goes_on()
        zombie.process.send_signal(signal.SIGCONT)
        await eventually(lambda: zombie.output.count("standing by") == 2)
    assert zombie.output.count("leading") == successor.output.count("leading") == 1
    assert load.repeats == 0
