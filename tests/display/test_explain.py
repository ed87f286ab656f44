import gzip
import pickle
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynproto as dp
from tests.support.messages import random_messages

DATA = b"\x08\x96\x01\x12\x02hi\x1a\x02\x08\x01\x25\x00\x00\xc0\x3f\x2b\x08\x02\x2c\x32\x01\xff"


def assert_sound(explained):
    assert "cannot be shown" not in explained
    assert explained.replace("\n", "").isprintable()


def test_without_a_schema():
    explained = dp.explain(DATA)
    assert explained.splitlines() == [
        "no schema, 23 bytes",
        " 0  08 96 01        1: 150",
        ' 3  12 02           2: "hi"',
        " 7  1a 02           3: message, 2 bytes",
        " 9  08 01             1: 1",
        "11  25 00 00 c0 3f  4: 1069547520 or float 1.5",
        "16  2b              5: group, 2 bytes",
        "17  08 02             1: 2",
        '20  32 01           6: b"\\xff"',
    ]
    assert explained.error is None
    assert repr(explained) == str(explained) == pickle.loads(pickle.dumps(explained))


def test_with_a_type(every):
    message = every["Everything"](
        lists={"sint32s": [-1, 2], "int32s": [-3]},
        maps={"colours": {-4: 1}},
        payload=every["Leaf"](n=5),
    )
    explained = dp.explain(dp.to_bytes(message) + b"\xc0\x3e\x07\x4a\x01a", every["Everything"])
    for expected in [
        "2 lists: every.Lists, 15 bytes",
        "5 int32s: -3",
        "11 sint32s: [-1, 2]",
        "1 key: -4",
        "2 value: RED",
        "2 value: every.Leaf, 2 bytes",
        "1 n: 5",
        "1000: 7 (unknown field)",
        '9 number: "a" (not a valid int32)',
    ]:
        assert expected in explained


@pytest.mark.parametrize("typed", [False, True])
def test_it_goes_into_a_field_that_is_cut_short(every, typed):
    data = dp.to_bytes(every["Lists"](leaves=[{"n": 41, "label": "unfinished"}]))
    explained = dp.explain(data[:-3], every["Lists"] if typed else None)
    assert ": 41" in explained and '"unfinis" (cut short' in explained
    assert isinstance(explained.error, dp.DecodeError)
    assert f"does not parse: {explained.error}" in explained


def test_damage_is_reported_beyond_what_is_shown():
    explained = dp.explain(b"\x08\x01" * 500 + b"\x10\x02\x07", items=3)
    assert "… 497 more of field 1" in explained and "2: 2" in explained
    assert explained.error.offset == 1002
    assert "offset 1002" in dp.explain(b"\x08\x01" * 501 + b"\x07", rows=2)


def test_it_names_what_the_file_really_is():
    assert "gzip" in dp.explain(gzip.compress(DATA))
    assert "JSON" in dp.explain(b'{"a": 1}')


def test_it_takes_paths_and_buffers(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(DATA)
    for source in (path, str(path), bytearray(DATA), memoryview(DATA)):
        assert dp.explain(source) == dp.explain(DATA)
    assert dp.explain(b"") == "no schema, 0 bytes"


def test_wrong_arguments():
    with pytest.raises(TypeError, match="message type"):
        dp.explain(DATA, "Leaf")
    with pytest.raises(dp.DecodeError, match="expected bytes"):
        dp.explain(5)


@pytest.mark.parametrize("data", [b"\x0b" * 5000, b"\x2a\xff\x7f" * 2000, b"\xff" * 99, bytes(99)])
def test_endless_nesting_and_noise(every, data):
    for kind in (None, every["Everything"]):
        explained = dp.explain(data, kind)
        assert_sound(explained)
        assert explained.error and len(explained.splitlines()) < 1100


@given(data=st.binary(max_size=80))
def test_any_bytes(every, data):
    for kind in (None, every["Everything"], every["Legacy"], every["Lists"]):
        assert_sound(dp.explain(data, kind))


@pytest.mark.parametrize("name", ["Everything", "Legacy"])
def test_damaged_messages(every, name):
    rng, kind = random.Random(2), every[name]
    for message in random_messages(kind, 60, wild=True):
        data = bytearray(dp.to_bytes(message))
        whole = dp.explain(data, kind)
        assert whole.error is None and "not a valid" not in whole
        for _ in range(min(len(data), 3)):
            data[rng.randrange(len(data))] = rng.randrange(256)
            assert_sound(dp.explain(data, kind))
            assert_sound(dp.explain(data))
