"""Reads whole turns for analytics, which skip an event type from a later version where the fold would stop."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import cast

import structlog

from rota_events.log import Cursor, DamagedLog, Journal, OutOfRange, Topic, Turn
from rota_schemas.codec import DecodeError, UnknownTypeError
from rota_schemas.events import Event, LogCreated, TurnClosed

logger = structlog.get_logger()

Progress = Callable[[float], None]
"""Hears what share of the work is done."""


async def log_id(journal: Journal) -> str:
    """Empty while there are no events."""
    async with aclosing(batches(journal, Cursor(), 1)) as found:
        async for batch in found:
            return cast(LogCreated, batch.events[0]).logID
    return ""


async def batches(
    journal: Journal, after: Cursor, size: int, *, follow: bool = False, progress: Progress | None = None
) -> AsyncGenerator[Turn, None]:
    """Turns joined into batches of about `size` events. Nothing damaged or missing is passed over."""
    end = (await journal.log.bounds(Topic.EVENTS)).end
    events: list[Event] = []
    seq, closed, cursor = after.seq, 0, after
    unknown: set[str] = set()
    try:
        async with aclosing(journal.records(Topic.EVENTS, after.offset, follow=follow)) as fetched:
            async for records in fetched:
                for record, message in zip(records, await journal.decode(records), strict=True):
                    seq += 1
                    if getattr(message, "seq", None) == seq:
                        events.append(cast(Event, message))
                    elif not isinstance(message, UnknownTypeError):
                        cause = message if isinstance(message, DecodeError) else "another record is there"
                        raise DamagedLog(f"events: cannot read seq {seq} at offset {record.offset}: {cause}")
                    elif message.name not in unknown:
                        unknown.add(message.name)
                        logger.warning("skipping events of a later version", type=message.name)
                    if type(message) is TurnClosed:
                        closed, cursor = len(events), Cursor(record.offset + 1, seq)
                        if closed >= size:
                            yield Turn(events, cursor)
                            events, closed = [], 0
                if progress:
                    progress((cursor.offset - after.offset) / max(1, end - after.offset))
                if follow and closed:
                    yield Turn(events[:closed], cursor)
                    events, closed = events[closed:], 0
    except OutOfRange as error:
        raise DamagedLog(f"{error}: the events after seq {seq} are gone; restore a backup") from error
    if closed:
        yield Turn(events[:closed], cursor)
