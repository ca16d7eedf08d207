"""The Log protocol, on Kafka and on SQLite, and the messages on top of it."""

from rota_events.log.address import LogAddress
from rota_events.log.journal import Cursor, DamagedLog, Journal, JournalWriter, Turn
from rota_events.log.protocol import Fenced, Log, LogUnavailable, OutOfRange, Topic
from rota_events.log.security import Security

__all__ = [
    "Cursor",
    "DamagedLog",
    "Fenced",
    "Journal",
    "JournalWriter",
    "Log",
    "LogAddress",
    "LogUnavailable",
    "OutOfRange",
    "Security",
    "Topic",
    "Turn",
]
