"""Real cores are killed, stopped and frozen under load. No request is lost, and none is applied twice."""

import asyncio
import json
import random
import signal
from dataclasses import replace

import pytest

from rota_events.log import Topic
from tests.support.kafka import embedded_only_in_the_long_run, fresh_address
from tests.support.messages import messages
from tests.support.processes import Service, eventually, free_port, http_get, rota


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


@embedded_only_in_the_long_run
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
    assert "Traceback" not in zombie.output
    assert zombie.output.count("leading") == successor.output.count("leading") == 1
    assert load.repeats == 0


@pytest.mark.parametrize("kills", [1, pytest.param(15, marks=pytest.mark.long)])
async def test_the_projector_is_killed(kafka, tmp_path, start_core, under_load, kills):
    address, port, moments = fresh_address(tmp_path / "kept", kafka), free_port(), random.Random(kills)
    core = await start_core(address, "leading")
    async with under_load(address):
        for _ in range(kills):
            with Service("projector", "--port", port, address=address) as projector:
                await eventually(lambda: projector.said("caught up"))
                await asyncio.sleep(0.3 + moments.random() / 2)  # it saves four times a second
    await asyncio.to_thread(core.stop)
    async with address.open() as journal:
        logged = [(event.seq, type(event).__name__) for event in await messages(journal, Topic.EVENTS)]

    def views(where):
        with Service("projector", "--port", port, address=where) as projector:
            projector.wait_for("caught up")
            assert "warning" not in projector.output.replace("warning weak replication", "")
            paths = ("partition/default/nodes", "partition/default/queues", "events/batch?start=0&count=1000000")
            answers = [http_get(port, f"/ws/v1/{path}") for path in paths]
        assert [status for status, _ in answers] == [200] * 3
        return [json.loads(text) for _, text in answers]

    assert views(address) == views(replace(address, data=tmp_path / "rebuilt"))
    shown = map(json.loads, rota("events", "--json", address=address).stdout.splitlines())
    assert [(event["seq"], event["type"]) for event in shown] == logged
