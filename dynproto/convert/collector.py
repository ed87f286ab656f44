"""Pauses the cyclic collector, which would search a growing tree again and again in vain."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import Any, TypeVar

from dynproto.errors import Fault
from dynproto.limits import OUT_OF_STACK

_Result = TypeVar("_Result")


def run_conversion(convert: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call a recursive converter. Running out of stack is a `Fault` like any other."""
    paused = gc.isenabled()
    if paused:
        gc.disable()
    try:
        return convert(*arguments)
    except RecursionError:
        raise Fault(OUT_OF_STACK) from None
    finally:
        if paused:
            gc.enable()
