"""Runs `rota` as a user does, in processes of its own, and waits on conditions."""

import asyncio
import inspect
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

from deploy.kafka.broker import free_port

__all__ = ["Service", "eventually", "flags", "free_port", "http_get", "rota", "wait_until"]


def wait_until(condition, timeout=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s: {condition}"
        time.sleep(0.02)
    return value


async def eventually(condition, timeout=60):
    """The first true value of `condition()`, which may be async, while other tasks run."""
    async with asyncio.timeout(timeout):
        while True:
            value = condition()
            if value := (await value if inspect.isawaitable(value) else value):
                return value
            await asyncio.sleep(0.02)


def flags(address):
    """The options that name a LogAddress."""
    kafka = ["--kafka", address.kafka] if address.kafka else []
    return ["--data", str(address.data), "--cluster", address.cluster, *kafka]


def _invocation(arguments, address, env):
    own = {name: value for name, value in os.environ.items() if not name.startswith("ROTA_")}
    command = [sys.executable, "-m", "rota", *map(str, arguments), *(flags(address) if address else [])]
    return {"args": command, "env": own | (env or {})}


def rota(*arguments, address=None, status=0, env=None, **options):
    """Run a command to its end, check its exit status, and return the CompletedProcess."""
    done = subprocess.run(
        **_invocation(arguments, address, env), capture_output=True, text=True, timeout=200, **options
    )
    assert done.returncode == status, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def http_get(port, path, headers=None):
    """(status, text) from loopback; status 0 if nothing listens."""
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers or {})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


class Service:
    """A `rota` command in the background. As a context manager it is killed on exit, and its output printed."""

    def __init__(self, *arguments, address=None, env=None):
        self._file = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(**_invocation(arguments, address, env), stdout=self._file, stderr=self._file)

    @property
    def output(self):
        """Standard output and standard error so far."""
        return Path(self._file.name).read_text(errors="replace")

    def said(self, text):
        running = self.process.poll() is None
        found = text in self.output
        assert found or running, f"it exited with status {self.process.returncode}:\n{self.output}"
        return found

    def wait_for(self, text, timeout=60):
        wait_until(lambda: self.said(text), timeout)

    def stop(self, number=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(number)
        return self.process.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        print(f"--- {' '.join(self.process.args[2:])}\n{self.output[-6000:]}", file=sys.stderr)
        self._file.close()
