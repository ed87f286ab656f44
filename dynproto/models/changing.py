"""Changes fields of a model: all of them, or none."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from dynproto.convert.running import run_once
from dynproto.errors import Fault
from dynproto.limits import root_depth
from dynproto.models import instances, reports, validation
from dynproto.models.names import attribute_names, fields_by_key
from dynproto.reflect.fields import Field


def update(model: Any, changes: Mapping[str, Any], assign: Callable[[Any, str, Any], Any]) -> None:
    """`assign` is pydantic's validated assignment of one field."""
    layout = model.__dynproto__
    by_key, names = fields_by_key(layout), attribute_names(layout)
    changes = {key: list(v) if isinstance(v, Iterator) else v for key, v in changes.items()}
    fields = {by_key[key]: value for key, value in changes.items() if key in by_key}
    if len(fields) > 1 and (found := validation.oneof_faults(layout, _by_name(fields))):
        raise reports.report(layout, found)
    before = {slot: _copy(getattr(model, slot)) for slot in _SLOTS}
    hidden = instances.hidden_state(model)
    try:
        # pydantic would take what is hidden for extra fields.
        instances.without_hidden(model)
        _prepare(model, fields)
        for key, value in changes.items():
            assign(model, names[by_key[key]] if key in by_key else key, value)
    except BaseException:
        for slot, value in before.items():
            object.__setattr__(model, slot, value)
        raise
    model.__dict__.update(hidden)


_SLOTS = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__")


def _copy(state: Any) -> Any:
    return None if state is None else state.copy()


def _by_name(fields: Mapping[Field, Any]) -> dict[str, Any]:
    return {field.name: value for field, value in fields.items()}


def _prepare(model: Any, fields: Mapping[Field, Any]) -> None:
    """Clear the rivals in a oneof, and put all values in: a rule may hold only between them."""
    layout = model.__dynproto__
    names = attribute_names(layout)
    for field, value in fields.items():
        if field.oneof and value is not None:
            rivals = [names[other] for other in layout.oneofs[field.oneof] if other is not field]
            model.__dict__.update(dict.fromkeys(rivals))
            model.__pydantic_fields_set__.difference_update(rivals)
        if len(fields) > 1:
            # Its assignment reports a bad value, if a subclass's validator does not mend it.
            with suppress(Fault):
                check = validation.field_check(layout, field)
                model.__dict__[names[field]] = run_once(check, value, root_depth())
