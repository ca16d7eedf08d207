"""Runs Apache Kafka on 127.0.0.1 from its own jars, for development and tests. Needs Java 17 and Maven.

python deploy/kafka/broker.py [--port 9092] [--data DIR]
"""

import argparse
import base64
import fcntl
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import uuid
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(__file__).resolve().parents[2] / ".cache" / "kafka"


def missing_tools() -> list[str]:
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def jars() -> Path:
    """The directory of the jars that the pom names, fetched on first use."""
    directory = CACHE / hashlib.sha256(POM.read_bytes()).hexdigest()[:12]
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            print("Fetching Kafka's jars with Maven", file=sys.stderr)
            partial = directory.with_suffix(".partial")
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
            subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", str(POM), *goal], check=True)
            partial.rename(directory)
    return directory


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def new_cluster_id() -> str:
    return base64.b64encode(uuid.uuid4().bytes, b"ab").decode().rstrip("=")


def properties(port: int, controller_port: int) -> dict[str, object]:
    """A broker that is its own controller, with Kafka's internal topics sized for one node."""
    return {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@127.0.0.1:{controller_port}",
        "listeners": f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}",
        "controller.listener.names": "CONTROLLER",
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
        "group.min.session.timeout.ms": 1000,
        "auto.create.topics.enable": "false",
        "log.cleaner.dedupe.buffer.size": 4 << 20,
    }


def prepare(directory: Path, settings: dict[str, object], cluster_id: str, *format_options: str) -> list[str]:
    """Write the settings, format the storage if it is new, and return the command that runs the broker."""
    directory.mkdir(parents=True, exist_ok=True)
    storage, file = directory.resolve() / "storage", directory / "server.properties"
    file.write_text("".join(f"{name}={value}\n" for name, value in {**settings, "log.dirs": storage}.items()))
    collector = ["-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"]  # as Kafka ships; the serial one pauses for 80 ms
    java = ["java", "-Xmx512m", *collector, "-XX:TieredStopAtLevel=1", "-cp", f"{jars()}/*"]
    java.append("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
    if not (storage / "meta.properties").exists():
        arguments = ["format", "--cluster-id", cluster_id, "--config", str(file), *format_options]
        subprocess.run([*java, "kafka.tools.StorageTool", *arguments], check=True, stdout=subprocess.DEVNULL)
    return [*java, "kafka.Kafka", str(file)]


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a one-node Kafka on 127.0.0.1 until interrupted.")
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--data", type=Path, help="where it keeps its topics (default: .cache/kafka/data-PORT)")
    options = parser.parse_args()
    if missing := missing_tools():
        sys.exit(f"Kafka needs Java 17 or later and Maven; not on PATH: {', '.join(missing)}")
    directory = options.data or CACHE / f"data-{options.port}"
    command = prepare(directory, properties(options.port, free_port()), new_cluster_id())
    print(f"Starting Kafka on 127.0.0.1:{options.port}, with its data in {directory}", file=sys.stderr)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
