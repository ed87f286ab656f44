"""Checks the depth of a message that was built by hand. upb writes what it cannot read back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from google.protobuf.message import Message

from dynproto.limits import MESSAGE_DEPTH, Depth
from dynproto.reflect.layout import Layout, per_layout
from dynproto.reflect.traverse import everything, items_of, visit

Level = dict[Layout, list[Any]]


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
    room = min(depth.in_message, depth.in_all)
    if height(layout) <= room:
        return
    # A map takes two levels. Only a message that may be too deep is visited with care.
    if any(2 * count >= room for count, _ in enumerate(levels(layout, message))):
        for found in visit(layout, message, depth, everything, open_any=False):
            if any(field.key for field, _ in found.layout.set_fields(found.message)):
                _ = found.depth.deeper


def levels(layout: Layout, message: Message) -> Iterator[Level]:
    """A message, its children, their children and so on, by type. Quick, but knows no paths."""
    level: Level = {layout: [message]}
    while level:
        yield level
        below: Level = defaultdict(list)
        for each, messages in level.items():
            if each.children:
                _add_children(each, messages, below)
        level = {each: messages for each, messages in below.items() if messages}


def _add_children(layout: Layout, messages: list[Any], below: Level) -> None:
    has_field = layout.message_class.HasField
    for field in layout.fields:
        if field.message is None:
            continue
        found, name = below[field.message], field.name
        if field.extension:
            listed = (pair for message in messages for pair in layout.set_fields(message))
            found += [child for f, value in listed if f is field for _, child in items_of(f, value)]
        elif not field.repeated:
            found += [getattr(message, name) for message in messages if has_field(message, name)]
        else:
            for values in filter(None, map(attrgetter(name), messages)):
                found += [child for _, child in items_of(field, values)] if field.key else values[:]
