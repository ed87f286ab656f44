"""Fuzzes JSON input against json_format: python -m fuzz.json_input -max_total_time=60

Any text must give a message or a dynproto error. A message must come back from its own JSON, equal
what json_format reads where that takes the text too, and equal the model of the same text.
"""

import sys
import tempfile
from pathlib import Path

import atheris
import pydantic
from google.protobuf import json_format

with atheris.instrument_imports(include=["dynproto"]):
    import dynproto as dp
    import dynproto.models.classes
    from tests.support.messages import canonical, random_messages

SCHEMA = dp.load(Path(__file__).parents[1] / "tests" / "support")
TYPES = [SCHEMA[name] for name in ("Everything", "Legacy", "WellKnown", "Scalars", "Maps")]


def check(data: bytes) -> None:
    kind, text = TYPES[data[0] % len(TYPES) if data else 0], data[1:]
    try:
        message = kind.from_json(text)
    except dp.DecodeError:
        try:
            kind.model.model_validate_json(text)
        except pydantic.ValidationError:
            return
        raise AssertionError("only the model takes it") from None
    written = dp.to_json(message, partial=True)
    assert canonical(kind.from_json(written)) == canonical(message)
    try:
        assert canonical(kind.model.model_validate_json(text).to_message()) == canonical(message)
    except pydantic.ValidationError as error:
        # Unlike a message, a model checks `required` inside Any.
        assert dp.violations(message), error
    try:
        theirs = json_format.Parse(written, kind.message_class(), descriptor_pool=SCHEMA.pool)
    except json_format.ParseError:
        return
    # json_format changes the case of a FieldMask's letters beyond ASCII.
    assert ('"mask"' in written and not written.isascii()) or dp.to_json(theirs) == written


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as seeds:
        for index, seed_type in enumerate(TYPES):
            for number, seed in enumerate(random_messages(seed_type, 40)):
                Path(seeds, f"{index}-{number}").write_bytes(
                    bytes([index]) + dp.to_json(seed).encode()
                )
        atheris.Setup([*sys.argv, seeds], check)
        atheris.Fuzz()
