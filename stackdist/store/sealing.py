"""Receipts and records as JSON objects that carry their own checksum."""

import json
from collections.abc import Mapping
from typing import Any

from stackdist.store.keys import digest


def sealed(fields: Mapping[str, Any]) -> bytes:
    """Every key in it must be text, as it will be when it is read."""
    return json.dumps({**fields, "checksum": digest(fields)}, indent=1).encode()


def unsealed(content: bytes, name: str) -> dict[str, Any]:
    """Raises ValueError for anything but what `sealed` gave."""
    try:
        fields = json.loads(content)
        if isinstance(fields, dict) and fields.pop("checksum", None) == digest(fields):
            return fields
    except RecursionError:
        pass
    raise ValueError(f"{name} has changed")
