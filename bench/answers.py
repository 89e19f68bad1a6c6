"""Compares two engines' rows."""

import json
import math
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal

Rows = Sequence[Sequence[object]]
TOLERANCE = 1e-8


def comparable(value: object) -> object:
    match value:
        case Decimal():
            return float(value)
        case datetime() if value.tzinfo:
            return value.astimezone(UTC)
        case str() if value.startswith('{"'):  # The two space JSON differently
            return json.loads(value)
        case list() | tuple():
            return tuple(map(comparable, value))
    return value


def rough(value: object) -> str:
    """A key that sorts nearly equal numbers alike."""
    if isinstance(value, tuple):
        return "\0".join(map(rough, value))
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.6g}"
    return str(value)


def alike(ours: object, theirs: object) -> bool:
    if ours == theirs:
        return True
    if isinstance(ours, tuple) and isinstance(theirs, tuple):
        return len(ours) == len(theirs) and all(map(alike, ours, theirs))
    if isinstance(ours, int | float) and isinstance(theirs, int | float) and float in (type(ours), type(theirs)):
        return math.isclose(ours, theirs, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return False


def difference(ours: Rows, theirs: Rows, ordered: bool) -> str | None:
    """The first way in which Wimble's rows are not DuckDB's."""
    if len(ours) != len(theirs):
        return f"{len(ours)} rows, and DuckDB has {len(theirs)}"
    if ours == theirs:
        return None
    sides = [[comparable(row) for row in rows] for rows in (ours, theirs)]
    if not ordered:
        sides = [sorted(rows, key=rough) for rows in sides]
    for left, right in zip(*sides, strict=True):
        if not alike(left, right):
            return f"{left!r:.200}, and DuckDB has {right!r:.200}"
    return None
