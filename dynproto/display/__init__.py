"""Bounded text and HTML for everything that dynproto hands out."""
