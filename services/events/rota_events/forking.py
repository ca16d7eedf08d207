"""Reads a large state in a forked process, so that its owner need not stand still meanwhile."""

import asyncio
import gc
import os
import signal
import traceback
from collections.abc import Awaitable, Callable
from typing import NoReturn

from rota_schemas.errors import RotaError


class ChildFailed(RotaError):
    """It could not start, raised, or was killed."""


def in_child(work: Callable[[], bytes]) -> Awaitable[bytes]:
    """Fork now. The child sees memory frozen at this moment, and the caller may go on changing it."""
    reading, writing = os.pipe()
    try:
        child = os.fork()
    except OSError as error:
        os.close(reading)
        os.close(writing)
        raise ChildFailed(f"cannot fork a process to read the state: {error}") from error
    if child == 0:
        _be_the_child(work, writing)
    os.close(writing)

    def collect() -> bytes:
        with os.fdopen(reading, "rb") as pipe:
            whole = pipe.read()
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            raise ChildFailed(f"the forked process that reads the state ended with status {status}")
        return whole

    return asyncio.get_running_loop().run_in_executor(None, collect)


def _be_the_child(work: Callable[[], bytes], pipe: int) -> NoReturn:
    try:
        signal.set_wakeup_fd(-1)
        for stop in (signal.SIGTERM, signal.SIGINT):  # the parent's handlers need its event loop
            signal.signal(stop, signal.SIG_DFL)
        # Were it to keep the parent's sockets and its lock on the lead, a dead leader would seem alive.
        os.closerange(3, pipe)
        os.closerange(pipe + 1, os.sysconf("SC_OPEN_MAX"))
        gc.disable()
        os.nice(5)
        whole = work()
        with os.fdopen(pipe, "wb") as out:
            out.write(whole)
        os._exit(0)
    except BrokenPipeError:  # the parent has gone
        pass
    except Exception:
        os.write(2, traceback.format_exc().encode())
    finally:
        os._exit(1)
