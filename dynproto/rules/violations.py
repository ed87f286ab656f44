"""Every rule that a message breaks."""

from __future__ import annotations

from dynproto.errors import Fault, ValidationError, Violation
from dynproto.hooks import Displayed
from dynproto.limits import MAX_DEPTH, root_depth
from dynproto.reflect import anys, nesting
from dynproto.reflect.registry import MessageLike, layout_of, unchecked_message
from dynproto.reflect.traverse import visit
from dynproto.rules import declared, table


class Violations(Displayed, list[Violation]):
    """A list of violations that a notebook shows as a table."""

    __slots__ = ()


def violations(message: MessageLike, *, max_depth: int = MAX_DEPTH) -> Violations:
    """The broken rules: `required`, buf.validate, the families' and your own, inside Any too."""
    message = unchecked_message(message)
    layout, depth, rules = layout_of(message), root_depth(max_depth), table.current()
    try:
        if layout.holds_itself:
            nesting.check_depth(layout, message, depth)
        found = Violations(declared.declared_violations(layout, message, depth))
        if layout.reaches(rules) or layout.reaches(anys.is_any):
            for place in visit(layout, message, depth, rules):
                for rule in rules.rules_of(place.layout):
                    found += [declared.below(place, broken) for broken in rule(place.message)]
    except Fault as fault:
        raise fault.as_decode_error() from None
    return found


def validate(message: MessageLike, *, max_depth: int = MAX_DEPTH) -> None:
    """Raise a `ValidationError` that lists every violation, if there is any."""
    if found := violations(message, max_depth=max_depth):
        name = layout_of(unchecked_message(message)).name
        raise ValidationError(f"the {name} breaks {len(found)} rule{'s' * (len(found) > 1)}", found)
