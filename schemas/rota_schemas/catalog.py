"""The `.avsc` files that ship with this version, which are the one source of every message type."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from fastavro.schema import fingerprint, to_parsing_canonical_form

Schema = dict[str, Any]

AVRO_DIR = Path(__file__).parent / "avro"


@cache
def schemas(folder: str = "*") -> dict[str, Schema]:
    """Schemas by message name: all, or those of `requests`, `responses`, `events` or `log`."""
    return {path.stem: json.loads(path.read_bytes()) for path in sorted(AVRO_DIR.glob(f"{folder}/*.avsc"))}


def fingerprint_of(schema: Schema) -> bytes:
    """The eight bytes that name a schema in Avro's single-object encoding."""
    return bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))
