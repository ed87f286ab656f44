"""TensorFlow's trace types, without TensorFlow."""

from dynproto.families.trace import *  # noqa: F403
from dynproto.families.trace import __all__ as __all__
