"""Makes a cluster's topics, and refuses settings under which Kafka would lose its records."""

from collections.abc import Iterator, Mapping
from typing import Any

import structlog
from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from rota_events.log.protocol import RETENTION, Topic
from rota_schemas.errors import RotaError

logger = structlog.get_logger()

MESSAGE_BYTES = 1_048_588  # Kafka's default, which leaves room for a record of 1 MiB
_REPLICAS = 3
_FOR_EVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_REQUIRED = {Topic.EVENTS: _FOR_EVER, Topic.SCHEMAS: _FOR_EVER}


async def create(admin: AIOKafkaAdminClient, names: Mapping[Topic, str]) -> None:
    replicas = min(_REPLICAS, len((await admin.describe_cluster())["brokers"]))
    wanted = []
    for topic, name in names.items():
        settings = _FOR_EVER | {"min.insync.replicas": str(replicas // 2 + 1), "max.message.bytes": str(MESSAGE_BYTES)}
        if topic in RETENTION:
            settings["retention.ms"] = str(RETENTION[topic] * 1000)
        wanted.append(NewTopic(name, 1, replicas, topic_configs=settings))
    for name, code, *detail in (await admin.create_topics(wanted)).topic_errors:
        error = errors.for_code(code)
        if error.retriable or error is errors.InvalidReplicationFactorError:  # brokers are still starting
            raise error(name)
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise RotaError(
                f"topic {name} is missing and cannot be made ({error.__name__}: {detail[0]}); "
                "have an administrator make it, as docs/security.md describes"
            )


async def check(admin: AIOKafkaAdminClient, names: Mapping[Topic, str], *, warn: bool) -> None:
    layouts = {found["topic"]: found for found in await admin.describe_topics(list(names.values()))}
    (answer,) = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name) for name in layouts])
    settings = {}
    for code, _, _, name, entries in answer.resources:
        if code := code or layouts[name]["error_code"]:
            raise errors.for_code(code)(name)
        settings[name] = {entry[0]: entry[1] for entry in entries}
    faults = [
        f"topic {name}: {fault}"
        for topic, name in names.items()
        for fault in _faults(topic, layouts[name]["partitions"], settings[name])
    ]
    if faults:
        raise RotaError("\n".join(faults))
    events = names[Topic.EVENTS]
    replicas, in_sync = len(layouts[events]["partitions"][0]["replicas"]), int(settings[events]["min.insync.replicas"])
    if warn and (replicas < _REPLICAS or in_sync < 2):
        logger.warning(
            "weak replication: losing one broker can lose events; use 3 replicas and min.insync.replicas=2",
            topic=events,
            replicas=replicas,
            min_insync_replicas=in_sync,
        )


def _faults(topic: Topic, partitions: list[Any], settings: Mapping[str, str]) -> Iterator[str]:
    if len(partitions) != 1:
        yield f"it has {len(partitions)} partitions, which would lose the order of records; make it with 1"
    required = _REQUIRED.get(topic, {"cleanup.policy": "delete"}) | {"unclean.leader.election.enable": "false"}
    for setting, value in required.items():
        if settings.get(setting, value) != value:
            yield f"{setting}={settings[setting]} would lose records; set it to {value}"
    if int(settings.get("max.message.bytes", MESSAGE_BYTES)) < MESSAGE_BYTES:
        yield f"max.message.bytes={settings['max.message.bytes']} is too small; set it to {MESSAGE_BYTES} or more"
