"""Fuzz target: any text is read as a configuration that the log can hold, or refused with its problems."""

from contextlib import suppress
from pathlib import Path

import yaml

from rota_model import config
from rota_schemas.codec import encode
from rota_schemas.events import PartitionConfigured, QueueAdded

SCENARIOS = Path(__file__).parents[1] / "scenarios"


def target(data):
    with suppress(config.ConfigError):
        for name, partition in config.load(data.decode(errors="replace")).partitions.items():
            assert "root" in partition.queues
            encode(PartitionConfigured(partition=name, settings=partition.settings))
            for path, settings in partition.queues.items():
                encode(QueueAdded(partition=name, queue=path, settings=settings))


def seeds():
    given = (yaml.safe_load(file.read_text("utf-8")).get("config") for file in SCENARIOS.rglob("*.yaml"))
    texts = {each if isinstance(each, str) else yaml.safe_dump(each) for each in given if each}
    texts |= {
        yaml.safe_dump({"kind": "ConfigMap", "data": {"queues.yaml": config.BUILT_IN}}),
        yaml.safe_dump({"yunikornDefaults": {"queues.yaml": config.BUILT_IN}}),
        "partitions: [{name: a, queues: &q [{name: root, <<: &m {submitacl: '*'}}]}, {name: b, queues: *q}]",
    }
    return sorted(text.encode() for text in texts)
