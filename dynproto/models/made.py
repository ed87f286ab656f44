"""The module that model classes say they are from, so that they pickle.

cloudpickle copies a class, validators and all, unless it finds it by its name. Found here, a class
is pickled as its schema and its type's name.
"""

from __future__ import annotations

import copyreg
import itertools
import weakref
from types import SimpleNamespace
from typing import Any

from pydantic import BaseModel

from dynproto.models import instances
from dynproto.reflect.layout import Layout

_classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()


class ModelClass(type(BaseModel)):  # type: ignore[misc]
    def __repr__(cls) -> str:
        if instances.is_subclassed(cls):
            return type.__repr__(cls)
        return f"<model {cls.__dynproto__.name}>"


def _reduce(kind: Any) -> Any:
    if instances.is_subclassed(kind):
        return kind.__qualname__
    return instances.class_of, (kind.__dynproto__,)


copyreg.pickle(ModelClass, _reduce)


def publish(kind: type, layout: Layout) -> None:
    """Give a class a name in this module. Several schemas may have a type of one name."""
    scope = layout.name.replace(".", "_")
    names = itertools.chain([scope], (f"{scope}_{number}" for number in itertools.count(2)))
    free = next(name for name in names if name not in _classes)
    _classes[free] = kind
    kind.__module__, kind.__qualname__ = __name__, f"{free}.{kind.__name__}"


def __getattr__(name: str) -> Any:
    if (kind := _classes.get(name)) is None:
        raise AttributeError(name)
    return SimpleNamespace(**{kind.__name__: kind})
