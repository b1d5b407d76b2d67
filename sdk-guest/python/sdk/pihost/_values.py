"""Conversions between Python's values and the contract's JSON text and bytes."""

import json
from typing import Any


def dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def dump_optional(value: object) -> str | None:
    return None if value is None else dump(value)


def load_optional(text: str | None) -> Any:
    return None if text is None else json.loads(text)


def encode(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


def decode(data: bytes) -> str:
    """Drop a byte order mark, and replace whatever is not UTF-8."""
    return data.decode(errors="replace").removeprefix("\ufeff")
