"""Trace types against what TensorFlow answered, in the fixtures and in the corpus."""

import collections
import json
import pickle
import types

import numpy as np
import pytest

import dynproto as dp
from dynproto import trace


@pytest.fixture(scope="module", params=["fixtures", "corpus"])
def folder(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def table(folder):
    table = json.loads((folder / "trace_types/pairs.json").read_text())
    return table | {"types": [trace.parse((folder / f).read_bytes()) for f in table["files"]]}


def entries(folder, *kinds):
    manifest = json.loads((folder / "manifest.json").read_text())
    found = [e for e in manifest if e["kind"] in kinds]
    assert found
    return [((folder / entry["file"]).read_bytes(), entry["expect"]) for entry in found]


def test_repr_class_and_bytes(folder):
    for data, expect in entries(folder, "trace_type", "trace_type_assembled"):
        parsed = trace.parse(data)
        assert repr(parsed) == (expect["repr"] or "Literal[nan]")
        assert getattr(parsed, "class_name", type(parsed).__name__) == expect["class"]
        assert parsed.to_bytes() == data
        assert parsed == trace.parse(data) == trace.parse(parsed.to_bytes())
        copy = pickle.loads(pickle.dumps(parsed))
        assert (copy, hash(copy), copy.to_bytes()) == (parsed, hash(parsed), parsed.to_bytes())


def check_supertype(first, others, expected_hex):
    supertype = first.most_specific_common_supertype(others)
    expected = expected_hex and bytes.fromhex(expected_hex)
    assert (supertype and supertype.to_bytes()) == expected, (first, others)


def test_every_pair(table):
    assert len(table["pairs"]) == len(table["types"]) ** 2
    for i, j, equal, is_subtype, supertype in table["pairs"]:
        a, b = table["types"][i], table["types"][j]
        assert (a == b, a != b, a.is_subtype_of(b)) == (equal, not equal, is_subtype), (a, b)
        assert (a.why_not_subtype_of(b) is None) == is_subtype, (a, b)
        assert not equal or hash(a) == hash(b), (a, b)
        check_supertype(a, [b], supertype)


def test_every_triple(table):
    assert table["triples"]
    for *indexes, supertype in table["triples"]:
        first, *others = (table["types"][index] for index in indexes)
        check_supertype(first, others, supertype)


def attrs_class(name, fields):
    def init(self, *values):
        vars(self).update(zip(fields.split(), values, strict=True))

    attributes = tuple(types.SimpleNamespace(name=field) for field in fields.split())
    return type(name, (), {"__init__": init, "__attrs_attrs__": attributes})


def deep_tuple(levels, leaf):
    return leaf if levels == 0 else (deep_tuple(levels - 1, leaf),)


NAMES = {
    "np": np,
    "tf": types.SimpleNamespace(
        **{n: trace.DType(n) for n in ("float32", "int32", "int64", "string", "bfloat16")},
        zeros=lambda shape: np.zeros(shape, np.float32),
        RaggedTensorSpec=trace.RaggedTensorSpec,
        SparseTensorSpec=trace.SparseTensorSpec,
        Variable=lambda value: trace.VariableSpec(np.shape(value), alias_id=0),
    ),
    "TS": trace.TensorSpec,
    "B": trace.BoundedTensorSpec,
    "Shape": trace.TensorShape,
    "inf": float("inf"),
    "nan": float("nan"),
    "OrderedDict": collections.OrderedDict,
    "Point": collections.namedtuple("Point", "x y"),
    "Point2": collections.namedtuple("Point", "x y"),
    "PointYX": collections.namedtuple("Point", "y x"),
    "Vec": collections.namedtuple("Vec", "x y"),
    "Empty": collections.namedtuple("Empty", ""),
    "Batch": collections.namedtuple("Batch", "features label weight"),
    "APoint": attrs_class("Point", "x y"),
    "AEmpty": attrs_class("Empty", ""),
    "ACfg": attrs_class("Config", "rate name"),
    "deep_tuple": deep_tuple,
}

# Values whose source names something that only their producer has.
NOT_REBUILT = ("deep_mixed", "tf.OptionalSpec", "tf.IndexedSlicesSpec", "tf.data")


def test_from_value_writes_what_tensorflow_wrote(folder):
    for data, expect in entries(folder, "trace_type", "trace_type_assembled"):
        if not expect["value"].startswith(NOT_REBUILT):
            built = trace.from_value(eval(expect["value"], NAMES))
            assert built == trace.parse(data), expect["value"]
            assert built.to_bytes() == data, expect["value"]


def test_function_types(folder):
    for data, expect in entries(folder, "function_type"):
        parameters = dp.bundled("tensorflow")["FunctionType"].parse(data).parameters
        shown = [repr(trace.parse(parameter.type_constraint)) for parameter in parameters]
        assert shown == [parameter["repr"] for parameter in expect["parameters"]]


def test_unregistered_representations_are_kept_whole(folder):
    recorded = entries(folder, "trace_type_custom")
    parsed = [trace.parse(data) for data, _ in recorded]
    for each, (data, expect) in zip(parsed, recorded, strict=True):
        assert isinstance(each, trace.Unknown)
        assert (each.type_url, each.to_bytes()) == (expect["type_url"], data)
        assert [other for other in parsed if other == trace.parse(data)] == [each]
        assert [other for other in parsed if other.is_subtype_of(each)] == [each]


def test_what_tensorflow_wrote_breaks_no_rule(folder):
    envelope = dp.bundled("tensorflow")["SerializedTraceType"]
    for data, _ in entries(folder, "trace_type", "trace_type_assembled", "trace_type_custom"):
        assert dp.violations(envelope.parse(data)) == []
