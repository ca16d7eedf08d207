"""What only Kafka can get wrong: open and aborted transactions, and the settings of topics."""

import os

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.coordinator.protocol import ConsumerProtocolMemberMetadata

from rota_events.log import LogAddress, LogUnavailable, Topic
from rota_events.log.kafka import producer
from rota_events.log.kafka.election import Assignor
from rota_schemas.errors import RotaError
from tests.support.kafka import fresh_address
from tests.support.messages import records, values
from tests.support.processes import free_port


@pytest.fixture
def address(kafka, tmp_path):
    return fresh_address(tmp_path, kafka)


async def make_topic(address, topic, partitions=1, settings=None):
    admin = AIOKafkaAdminClient(bootstrap_servers=address.kafka)
    await admin.start()
    await admin.create_topics([NewTopic(f"rota.{address.cluster}.{topic}", partitions, 1, topic_configs=settings)])
    await admin.close()


async def test_a_dead_writers_open_transaction_is_never_read(address):
    name = f"rota.{address.cluster}"
    async with (
        address.open() as journal,
        AIOKafkaProducer(bootstrap_servers=address.kafka, transactional_id=f"{name}.core") as dying,
    ):
        await dying.begin_transaction()
        await dying.send_and_wait(f"{name}.events", b"half a turn")
        assert await values(journal, Topic.EVENTS) == []
        async with journal.log.writer() as writer:
            assert (await journal.log.bounds(Topic.EVENTS)).end >= 2  # the record, and the marker that aborts it
            assert await values(journal, Topic.EVENTS) == []
            await writer.commit({Topic.EVENTS: records(b"whole")})
        assert await values(journal, Topic.EVENTS) == [b"whole"]
    async with AIOKafkaConsumer(
        f"{name}.events", bootstrap_servers=address.kafka, auto_offset_reset="earliest"
    ) as careless:
        assert (await careless.getone()).value == b"half a turn"
        assert (await careless.getone()).headers == (("type", b"Test"),)


async def test_one_refused_record_keeps_the_whole_transaction_out(address):
    async with address.open() as journal:
        async with journal.log.writer() as writer:
            with pytest.raises(RotaError, match="MessageSizeTooLarge"):
                await writer.commit({Topic.EVENTS: records(os.urandom(2 << 20)), Topic.RESPONSES: records(b"told")})
        async with journal.log.writer():
            assert await values(journal, Topic.RESPONSES) == []


async def test_a_large_append_that_fails_adds_nothing_and_blocks_nobody(address):
    async with address.open() as journal:
        with pytest.raises(RotaError):
            await journal.log.append(Topic.REQUESTS, records(os.urandom(800_000), os.urandom(2 << 20)))
        await journal.log.append(Topic.REQUESTS, records(b"next"))
        assert await values(journal, Topic.REQUESTS) == [b"next"]


async def test_a_producer_retires_before_its_sequence_wraps(address, monkeypatch):
    monkeypatch.setattr(producer, "RECORDS_PER_PRODUCER", 2)
    async with address.open() as journal:
        await journal.log.append(Topic.REQUESTS, records(b"1", b"2"))
        with pytest.raises(LogUnavailable, match="sequence numbers"):
            await journal.log.append(Topic.REQUESTS, records(b"3"))
        await journal.log.append(Topic.REQUESTS, records(b"3"))
        assert await values(journal, Topic.REQUESTS) == [b"1", b"2", b"3"]


@pytest.mark.parametrize(
    ("partitions", "settings", "complaint"),
    [
        (1, {}, "retention.ms=604800000 would lose records; set it to -1"),
        (1, {"retention.ms": "-1", "retention.bytes": "1000000"}, "retention.bytes=1000000 would lose records"),
        (1, {"retention.ms": "-1", "cleanup.policy": "compact"}, "cleanup.policy=compact would lose records"),
        (1, {"retention.ms": "-1", "unclean.leader.election.enable": "true"}, "unclean.leader.election.enable=true"),
        (1, {"retention.ms": "-1", "max.message.bytes": "100000"}, "max.message.bytes=100000 is too small"),
        (3, {"retention.ms": "-1"}, "it has 3 partitions"),
    ],
)
async def test_an_events_topic_that_would_lose_events_is_refused(address, partitions, settings, complaint):
    await make_topic(address, "events", partitions, settings)
    with pytest.raises(RotaError, match=f"topic rota.{address.cluster}.events: {complaint}"):
        async with address.open():
            pass


async def test_an_administrators_own_retention_for_requests_is_accepted(address):
    await make_topic(address, "requests", settings={"retention.ms": "3600000"})
    async with address.open() as journal:
        assert await journal.log.bounds(Topic.REQUESTS) == (0, 0)


async def test_a_command_does_not_wait_for_an_absent_broker():
    servers = f"127.0.0.1:{free_port()}"
    with pytest.raises(LogUnavailable, match=f"Kafka at {servers}: cannot open the log"):
        async with LogAddress(kafka=servers).open():
            pass


def test_a_returning_leaders_old_claim_loses():
    terms = {"a-joiner": 0, "present-leader": 8, "returning-leader": 7}
    members = {name: ConsumerProtocolMemberMetadata(0, [], term.to_bytes(8)) for name, term in terms.items()}
    given = {name: int.from_bytes(each.user_data) for name, each in Assignor().assign(None, members).items()}
    assert given == {"a-joiner": 0, "present-leader": 8, "returning-leader": 0}
