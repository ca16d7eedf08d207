"""The core and the projector as processes of their own, and what they cost."""

import asyncio
import os
import socket
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import aiohttp
import psutil

from rota_events.log import LogAddress
from rota_schemas.errors import RotaError

MIB = 2**20
_SAMPLE_EVERY = 0.1


class Service:
    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)
        self.peak_mib = 0.0

    def cpu_seconds(self) -> float:
        """With that of the children that it has had, which write its snapshots."""
        return float(sum(self._process.cpu_times()[:4]))

    def mib(self) -> float:
        now = self._process.memory_info().rss / MIB
        self.peak_mib = max(self.peak_mib, now)
        return now


@asynccontextmanager
async def started(address: LogAddress, command: str, *options: str) -> AsyncIterator[Service]:
    where = ["--data", str(address.data), "--cluster", address.cluster, "--log-level", "error"]
    where += ["--kafka", address.kafka] if address.kafka else []
    plain = {name: value for name, value in os.environ.items() if not name.startswith("ROTA_")}
    process = await asyncio.create_subprocess_exec(sys.executable, "-m", "rota", command, *where, *options, env=plain)
    service = Service(process.pid)

    async def watch() -> None:
        with suppress(psutil.Error):
            while process.returncode is None:
                service.mib()
                await asyncio.sleep(_SAMPLE_EVERY)
        raise RotaError(f"rota {command} ended by itself, with status {await process.wait()}")

    try:
        async with asyncio.TaskGroup() as group:
            watching = group.create_task(watch())
            yield service
            watching.cancel()
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


class ProjectorApi:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = int(free.getsockname()[1])

    async def seq(self) -> int:
        """Of the last event that it has applied; -1 while it starts."""
        with suppress(aiohttp.ClientError):
            async with self._session.get(f"http://127.0.0.1:{self.port}/rota/v1/status") as reply:
                reply.raise_for_status()
                return int((await reply.json())["seq"])
        return -1

    async def seconds_to_reach(self, seq: int) -> float:
        began = time.perf_counter()
        while await self.seq() < seq:
            await asyncio.sleep(0.02)
        return time.perf_counter() - began
