"""Runs a schema's rules on a whole model, once."""

from __future__ import annotations

from google.protobuf.message import Message

from dynproto.errors import Fault
from dynproto.limits import Depth, root_depth
from dynproto.models import reports
from dynproto.models.instances import Instance
from dynproto.models.writing import write_model
from dynproto.reflect.layout import Layout
from dynproto.rules import declared


def broken_rules(layout: Layout, message: Message, depth: Depth) -> list[Fault]:
    if not declared.may_break_rules(layout):
        return []
    return list(map(reports.from_violation, declared.declared_violations(layout, message, depth)))


def check_new_values(model: Instance) -> None:
    """After validation, which has seen to `required`, only buf.validate is left."""
    layout, depth = model.__dynproto__, root_depth()
    if declared.may_break_buf_rules(layout):
        try:
            faults = broken_rules(layout, write_model(model, depth), depth)
        except Fault as fault:
            faults = [fault]
        if faults:
            raise reports.report(layout, faults)
