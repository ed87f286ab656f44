"""An Any as a dict: `@type`, beside the payload's fields or, if it is well known, its `value`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dynproto.convert import assembly
from dynproto.convert.builders import Flavour, builder
from dynproto.convert.readers import Dialect, read_payload, reader
from dynproto.errors import Fault
from dynproto.limits import Depth
from dynproto.reflect import anys
from dynproto.reflect.layout import Layout

TYPE_KEY = "@type"


def read_typed(payload: Layout, dialect: Dialect, packed: Any, depth: Depth) -> dict[str, Any]:
    content = read_payload(reader(payload, dialect), payload, packed, depth)
    if payload.well_known:
        return {TYPE_KEY: packed.type_url, "value": content}
    return {TYPE_KEY: packed.type_url, **content}


def split_typed(holder: Layout, data: Mapping[str, Any], skips: bool) -> tuple[str, Layout, Any]:
    """The type URL, the payload's type and its data. `skips` lets unknown keys pass."""
    content = dict(data)
    type_url = content.pop(TYPE_KEY, None)
    if type(type_url) is not str or "/" not in type_url:
        raise Fault('an Any needs an "@type" such as "type.googleapis.com/pkg.Name"', type_url)
    payload = anys.payload_layout(holder.registry, type_url)
    if payload is None:
        raise anys.unknown_type(type_url)
    if not payload.well_known:
        return type_url, payload, content
    if "value" not in content or (len(content) > 1 and not skips):
        raise Fault(f'an Any that holds a {payload.name} takes "@type" and "value" alone')
    return type_url, payload, content["value"]


def build_typed(holder: Layout, flavour: Flavour, data: Any, depth: Depth) -> dict[str, Any]:
    type_url, payload, content = split_typed(holder, data, flavour.ignore_unknown)
    built = builder(payload, flavour)(content, anys.payload_depth(payload, depth.deeper).above)
    return any_fields(type_url, payload, built)


def any_fields(type_url: str, payload: Layout, built: Any) -> dict[str, Any]:
    message = assembly.construct(payload, built)
    value = payload.message_class.SerializePartialToString(message, deterministic=True)
    return {"type_url": type_url, "value": value}
