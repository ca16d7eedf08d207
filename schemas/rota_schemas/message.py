"""What the generated types have in common."""

from typing import Annotated, Any, ClassVar, Self

from annotated_types import Interval

Int = Annotated[int, Interval(ge=-(2**31), le=2**31 - 1)]
Long = Annotated[int, Interval(ge=-(2**63), le=2**63 - 1)]


class Record:
    """A dataclass with the fields of its Avro record.

    Treat one as immutable once it has been sent or emitted: its maps and lists are shared, not copied.
    """

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "coerce_numbers_to_str": True}

    @classmethod
    def from_avro(cls, fields: dict[str, Any]) -> Self:
        record = object.__new__(cls)
        record.__dict__ = fields
        return record
