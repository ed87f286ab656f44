"""pydantic models of message types."""
