"""Messages to and from dicts, ProtoJSON and text format."""
