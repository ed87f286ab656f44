"""Holds a view against the message that upb parses from the same bytes."""

from google.protobuf.message import DecodeError as Refused

import dynproto as dp
from dynproto.reflect.registry import as_message

BULK = """
syntax = "proto2";
package bulk;
message Bulk {
  optional bytes blob = 1;
  repeated float floats = 2;
  map<string, bytes> blobs = 3;
  map<string, Bulk> children = 4;
  oneof choice { bytes picked = 5; Bulk nested = 6; int32 number = 7; }
  optional group Part = 8 { optional bytes blob = 1; repeated sfixed64 wide = 2 [packed = true]; }
  optional string text = 9 [default = "none"];
  optional bytes far = 5000;
  extensions 100 to 199;
}
extend Bulk { optional bytes extra = 100; repeated double extras = 101; optional Bulk more = 102; }
"""


def plain(message):
    """Everything that can be read from a message or a view, as values that compare."""
    kind = type(message)
    present = {field.number: value for field, value in kind.ListFields(message)}
    found = {"set": sorted(present)}
    for field in kind.__dynproto__.fields:
        if field.number not in present and (field.message or field.extension):
            continue
        value = present[field.number] if field.extension else getattr(message, field.name)
        one = plain if field.message else _scalar
        if field.shape == "map":
            keys = [key for key in value if not isinstance(key, bytes)]
            found[field.name] = len(value), {key: one(value[key]) for key in keys}
        else:
            found[field.name] = [one(item) for item in value] if field.repeated else one(value)
    return found


def _scalar(value):
    return repr(bytes(value) if isinstance(value, memoryview) else value)


def check_view(message_type, data, copy_below):
    """Asserts that both accept the bytes and agree, or that both refuse them alike."""
    try:
        parsed = message_type.message_class.FromString(data)
    except Refused:
        parsed = None
    try:
        view = message_type.view(data, partial=True, copy_below=copy_below)
    except dp.DecodeError as error:
        assert parsed is None, f"only the view refuses: {error}"
        assert 0 <= error.offset <= len(data)
        try:
            message_type.parse(data, partial=True)
        except dp.DecodeError as expected:
            assert str(error) == str(expected)
        return False
    assert parsed is not None, "only upb refuses"
    assert plain(view) == plain(parsed)
    write = message_type.message_class.SerializePartialToString
    assert write(as_message(view), deterministic=True) == write(parsed, deterministic=True)
    return True
