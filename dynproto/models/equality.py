"""Two models are equal if they hold the same, unknown fields included. NaN equals NaN."""

from __future__ import annotations

from typing import Any

from dynproto.limits import more_stack
from dynproto.models.instances import HIDDEN_KEYS, Instance, is_subclassed


def same_model(first: Any, second: Any) -> bool:
    try:
        return _same_model(first, second)
    except RecursionError:
        with more_stack():
            return _same_model(first, second)


def _same_model(first: Any, second: Any) -> bool:
    kind = type(first)
    if kind is not type(second):
        return False
    ours, theirs = first.__dict__, second.__dict__
    for name in (*kind.__pydantic_fields__, *HIDDEN_KEYS):
        if (value := ours.get(name)) is not (other := theirs.get(name)) and not _same(value, other):
            return False
    return not is_subclassed(kind) or _own_state(first) == _own_state(second)


def _own_state(model: Any) -> tuple[Any, Any]:
    return model.__pydantic_private__, model.__pydantic_extra__ or None


def _same(first: Any, second: Any) -> bool:
    """Compares each child model once: a second try at every level would take for ever."""
    if type(first) is type(second) is list:
        if first and type(first[0]) in (int, float, str, bytes) and first == second:
            return True
        return len(first) == len(second) and all(map(_same, first, second))
    if type(first) is type(second) is dict:
        return first.keys() == second.keys() and all(_same(v, second[k]) for k, v in first.items())
    if isinstance(first, Instance):
        return _same_model(first, second)
    if isinstance(first, float) and first != first:
        return bool(second != second)
    return bool(first == second)
