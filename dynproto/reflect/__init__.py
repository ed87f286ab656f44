"""What a schema says about its types, and what can be done with any message."""
