import gzip
import mmap
import random
import subprocess
import sys

import numpy
import pytest
from google.protobuf import message as protobuf

import dynproto as dp
from tests.support.messages import random_messages


def failure(message_type, data, **options):
    with pytest.raises(dp.DecodeError) as caught:
        message_type.parse(data, **options)
    return caught.value


def test_messages_are_real(every):
    assert isinstance(every["Leaf"].parse(b"\x08\x01"), protobuf.Message)


def test_any_buffer_is_taken(every):
    with mmap.mmap(-1, 2) as mapped:
        mapped.write(b"\x08\x01")
        for data in (mapped, bytearray(b"\x08\x01"), memoryview(b"\x08\x01")):
            assert every["Leaf"].parse(data).n == 1
    assert "expected bytes" in str(failure(every["Leaf"], numpy.array([b"\x08\x01"], object)))
    assert "use read" in str(failure(every["Leaf"], "leaf.binpb"))


def test_the_place_of_a_bad_string(every):
    message = every["Everything"](children=[{}, {"maps": {"leaves": {"k": {"label": "XX"}}}}])
    data = dp.to_bytes(message)
    error = failure(every["Everything"], data.replace(b"XX", b"\xff\xff"))
    assert (error.path, error.offset) == (
        'children[1].maps.leaves["k"].label',
        data.index(b"XX") - 2,
    )


def test_the_place_of_a_cut(every):
    data = dp.to_bytes(every["Everything"](lists={"leaves": [{"n": 1}, {"label": "abcdef"}]}))
    error = failure(every["Everything"], data[:-2])
    assert (error.path, error.offset) == ("lists.leaves[1].label", data.index(b"abc") - 2)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "LFS"),
        (gzip.compress(b"\x08\x01", mtime=0), "gzip"),
        (b'{"n": 1}', "JSON"),
        (b'n: 1\nlabel: "x"\n', "text"),
    ],
)
def test_what_the_file_really_is(every, data, said):
    assert said in str(failure(every["Leaf"], data))


def test_mutated_bytes_fail_as_upb_does_and_inside_the_data(every):
    rng, refused = random.Random(0), 0
    for message in random_messages(every["Everything"], 300, wild=True):
        data = bytearray(message.SerializeToString(deterministic=True) + b"\x48\x01")
        data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            type(message).FromString(bytes(data))
        except protobuf.DecodeError:
            refused += 1
            assert 0 <= failure(every["Everything"], data).offset <= len(data)
        else:
            every["Everything"].parse(data)
    assert refused > 50


def test_required(every):
    assert failure(every["Legacy"], b"\x5a\x00").path == "needy.needed"
    message = every["Legacy"].parse(b"\x5a\x00", partial=True)
    with pytest.raises(dp.EncodeError) as caught:
        dp.to_bytes(message)
    assert caught.value.path == "needy.needed"
    assert dp.to_bytes(message, partial=True) == b"\x5a\x00"


@pytest.mark.parametrize("levels", [0, 3, 90])
@pytest.mark.parametrize("packed", [False, True])
def test_strict_finds_unknown_fields(every, levels, packed):
    root = inner = every["Everything"]()
    for _ in range(levels):
        inner = inner.child
    inner.MergeFromString(b"\xc0\x3e\x07")
    data = dp.to_bytes(every["Everything"](payload=root) if packed else root)
    assert dp.to_bytes(every["Everything"].parse(data)) == data
    error = failure(every["Everything"], data, strict=True)
    assert error.path.steps == ("payload",) * packed + ("child",) * levels
    assert "1000" in str(error)


def test_a_missing_required_field_beside_a_map_cannot_crash_upb():
    code = """if True:
        import pathlib, dynproto as dp
        rule = 'option (buf.validate.message).cel = {id: "never" expression: "this != this"};'
        text = pathlib.Path("tests/support/legacy.proto").read_text()
        text = text.replace("message Legacy {", "message Legacy {" + rule)
        schema = dp.loads(text + 'import "buf/validate/validate.proto";')
        data = bytes.fromhex(
            "080020053b3c4b4c4b52004c5a0208016a0d08b5f780ecf8ffffffff0110016a0408001000ba0602"
            "0800ba06050dcefbeb3fb206020800a806c5aad8b4b6b081b03ba20600"
        )
        kind = schema["Legacy"]
        message = kind.parse(data, partial=True)
        for attempt in (kind.parse, lambda _: dp.to_bytes(message), lambda _: dp.pack(message)):
            try:
                attempt(data)
            except dp.Error as error:
                print(error.path)
        packed = schema["google.protobuf.Any"].from_text(dp.to_text(dp.pack(message, partial=True)))
        print(*(violation.rule for violation in dp.violations(packed)))"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert printed == ["[legacy.extras][1].needed"] * 3 + ["required", "never"]
