"""The `dynproto` command: a thin layer over the library."""

from dynproto.cli.commands import main

__all__ = ["main"]
