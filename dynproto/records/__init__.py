"""Streams of messages: their framing, and their way into tables and JSON Lines."""
