"""The one loop behind reading, writing, printing and joining trace types. It never recurses."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from dynproto.errors import Fault

if TYPE_CHECKING:
    from dynproto.families.trace.base import TraceType

_Seed = TypeVar("_Seed")
_Result = TypeVar("_Result")

LEVELS_PER_TYPE = 2
"""What one trace type spends of `max_depth`: its SerializedTraceType, and the Any in that."""


def traverse(
    seed: _Seed,
    expand: Callable[[_Seed], tuple[TraceType, list[_Seed]]],
    finish: Callable[[TraceType, Sequence[_Result]], _Result],
    max_depth: int = sys.maxsize,
) -> _Result:
    """Work through a tree depth first.

    `expand` turns a seed into a node and a new list of its children's seeds. `finish` gets that
    node with its children's results. A `Fault` from either learns the path to where it arose.
    """
    most_ancestors = max_depth // LEVELS_PER_TYPE - 1
    ancestors: list[tuple[TraceType, list[_Seed], list[_Result]]] = []
    try:
        while True:
            node, pending = expand(seed)
            if pending:
                if len(ancestors) >= most_ancestors:
                    raise Fault("nested past the depth limit; pass a larger max_depth to allow it")
                # Popping frees each seed as it is used, so nested payloads are not all held.
                pending.reverse()
                ancestors.append((node, pending, []))
            else:
                result = finish(node, ())
                while ancestors:
                    node, pending, results = ancestors[-1]
                    results.append(result)
                    if pending:
                        break
                    ancestors.pop()
                    result = finish(node, results)
                else:
                    return result
            seed = pending.pop()
    except Fault as fault:
        steps = [step for node, _, results in ancestors for step in node._steps(len(results))]
        raise fault.inside(*steps) from None
