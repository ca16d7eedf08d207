"""A real Kafka for the tests: the one in ROTA_TEST_KAFKA, else a container, else Apache's jars on loopback."""

import fcntl
import os
import signal
import socket
import subprocess
import uuid
from contextlib import contextmanager

import pytest

from deploy.kafka import broker
from rota_events.log import LogAddress
from tests.support.processes import wait_until

IMAGE = "confluentinc/cp-kafka:8.0.0"  # Apache Kafka 4.0, in the layout that testcontainers expects


def need_jars():
    if missing := broker.missing_tools():
        reason = f"no Kafka to test with: {' and '.join(missing)} not on PATH, so it cannot be run from its jars"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


class Broker:
    """A broker of the test's own, which it may kill and start again."""

    def __init__(self, directory, port=None, settings=None, cluster_id=None, format_options=()):
        need_jars()
        self.port = port or broker.free_port()
        self.servers = f"127.0.0.1:{self.port}"
        settings = settings or broker.properties(self.port, broker.free_port())
        self._command = broker.prepare(directory, settings, cluster_id or broker.new_cluster_id(), *format_options)
        self._output = directory / "broker.out"

    def launch(self):
        with self._output.open("a") as output:
            self._process = subprocess.Popen(self._command, stdout=output, stderr=output)

    def wait_until_listening(self):
        def listening():
            assert self._process.poll() is None, self._output.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listening, timeout=120)

    def start(self):
        self.launch()
        self.wait_until_listening()

    def kill(self):
        self._process.send_signal(signal.SIGKILL)
        self._process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()


def docker_answers():
    import docker

    try:
        return docker.from_env(timeout=3).ping()
    except docker.errors.DockerException:
        return False


@contextmanager
def any_broker(directory):
    if docker_answers():
        from testcontainers.community.kafka import KafkaContainer

        container = KafkaContainer(IMAGE).with_kraft()
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        container.with_env("KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS", "1000")
        with container:
            yield container.get_bootstrap_server()
    else:
        with Broker(directory) as own:
            yield own.servers


@contextmanager
def shared_broker(directory):
    """One broker for all of pytest-xdist's workers. The first starts it, and stops it when the others are done."""
    directory.mkdir(exist_ok=True)
    note = directory / "servers"
    with (directory / "starting").open("a") as starting, (directory / "in-use").open("a") as in_use:
        fcntl.flock(starting, fcntl.LOCK_EX)
        fcntl.flock(in_use, fcntl.LOCK_SH)
        if note.exists():
            servers = note.read_text()
            fcntl.flock(starting, fcntl.LOCK_UN)
            yield servers
            return
        with any_broker(directory / uuid.uuid4().hex) as servers:
            note.write_text(servers)
            fcntl.flock(starting, fcntl.LOCK_UN)
            yield servers
            fcntl.flock(in_use, fcntl.LOCK_EX)
            note.unlink()


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """HOST:PORT of a broker that all tests share. Give each test its own cluster name."""
    if servers := os.environ.get("ROTA_TEST_KAFKA"):
        yield servers
        return
    base = tmp_path_factory.getbasetemp()
    with shared_broker((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "kafka") as servers:
        yield servers


def fresh_address(directory, servers=None):
    return LogAddress(data=directory, kafka=servers, cluster=f"test-{uuid.uuid4().hex[:12]}")


@pytest.fixture(params=["embedded", "kafka"])
def address(request, tmp_path):
    """An empty log, once on each back end."""
    return fresh_address(tmp_path / "data", request.getfixturevalue("kafka") if request.param == "kafka" else None)


embedded_only_in_the_long_run = pytest.mark.parametrize(
    "address", ["kafka", pytest.param("embedded", marks=pytest.mark.long)], indirect=True
)


@pytest.fixture
async def journal(address):
    async with address.open() as opened:
        yield opened
