"""JSON for replies and the store."""

import json

import orjson


def encode(value: object) -> bytes:
    """A total of 64-bit quantities can be wider than orjson writes; the standard library then writes it exactly."""
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return json.dumps(value, default=vars, separators=(",", ":")).encode()
