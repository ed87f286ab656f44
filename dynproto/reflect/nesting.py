"""Checks the depth of a message that was built by hand. upb writes what it cannot read back."""

from __future__ import annotations

from collections.abc import Callable
from itertools import repeat
from typing import Any

from google.protobuf.message import Message

from dynproto.limits import MESSAGE_DEPTH, Depth, TooDeep
from dynproto.reflect.fields import Field
from dynproto.reflect.layout import Layout, per_layout
from dynproto.reflect.traverse import child_depth, everything, items_of, visit

Searcher = Callable[[Any, Depth], bool]


@per_layout
def height(layout: Layout) -> int:
    """The most levels that a message of this type can have below it, up to one past the limit."""
    level = {layout}
    for count in range(MESSAGE_DEPTH + 1):
        fields = [field for each in level for field in each.fields]
        level = {f.entry if f.key else f.message for f in fields if f.key or f.message}  # type: ignore[misc]
        if not level:
            return count
    return MESSAGE_DEPTH + 1


def check_depth(layout: Layout, message: Message, depth: Depth) -> None:
    """Raise a `Fault` if the message, put at that depth, would pass the limit."""
    if height(layout) <= min(depth.in_message, depth.in_all):
        return
    try:
        searcher(layout, None)(message, depth)
    except TooDeep:
        for _ in visit(layout, message, depth, everything, open_any=False):
            pass  # it fails at the same place, and knows where that is
        raise


@per_layout
def searcher(layout: Layout, test: Callable[[Any], Any] | None) -> Searcher:
    """Tells whether a message or one in it passes a test. Quicker than a visit, but has no path."""
    has_field = layout.message_class.HasField
    declared = [f for f in layout.fields if (f.message or f.key) and not f.extension]
    by_name: dict[str, Searcher] = {}

    def search(message: Any, depth: Depth) -> bool:
        if test and test(message):
            return True
        for field, value in layout.set_fields(message) if layout.extendable else ():
            if field.extension and field.message and search_field(field, value, depth):
                return True
        for field in declared:
            if field.shape == "list" or field.key:
                if (values := getattr(message, field.name)) and search_field(field, values, depth):
                    return True
            elif has_field(message, name := field.name):
                child = by_name.get(name) or child_searcher(field)
                if child(getattr(message, name), depth.deeper):
                    return True
        return False

    def child_searcher(field: Field) -> Searcher:
        assert field.message is not None
        return by_name.setdefault(field.name, searcher(field.message, test))

    def search_field(field: Field, value: Any, depth: Depth) -> bool:
        if field.message is None:
            _ = depth.deeper  # a map's entries are a level
            return False
        child, below = by_name.get(field.name) or child_searcher(field), child_depth(field, depth)
        children = value[:] if field.shape == "list" else [v for _, v in items_of(field, value)]
        return any(map(child, children, repeat(below)))

    return search
