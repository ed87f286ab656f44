"""The forms that `trace.parse` takes, bad input, and the rules that find the same faults."""

import pytest

import dynproto as dp
from dynproto import trace

TF = dp.bundled("tensorflow")
Envelope = TF["SerializedTraceType"]


def wrapped(type_name, **fields):
    return Envelope(representation=dp.pack(TF[type_name](**fields)))


def in_list(envelope):
    """The second element of a list."""
    return wrapped("SerializedList", components_tuple={"components": [ONE, envelope]})


def raw(type_name, payload):
    return Envelope(representation={"type_url": f"x/{TF[type_name].name}", "value": payload})


def spec_with_state(*values):
    return wrapped("TypeSpecProto", type_state={"tuple_value": {"values": values}})


ONE = wrapped("SerializedLiteral", int_value=1)


def test_every_form_of_input(fixtures):
    data = (fixtures / "trace_types/nested.binpb").read_bytes()
    elsewhere = dp.load(TF, {"other.proto": 'syntax = "proto3"; message Other {}'})
    forms = [
        bytearray(data),
        memoryview(data),
        Envelope.parse(data),
        elsewhere["SerializedTraceType"].parse(data),
        Envelope.model.from_bytes(data),
    ]
    assert {trace.parse(form) for form in forms} == {trace.parse(data)}
    assert trace.parse(data).to_message() == Envelope.parse(data)


def test_only_the_end_of_a_type_url_matters():
    assert trace.parse(raw("SerializedLiteral", b"\x10\x01")) == trace.Literal(1)


def test_every_negative_size_is_unknown():
    shape = wrapped("TensorShapeProto", dim=[{"size": -1}, {"size": -7}, {"size": 0}])
    assert trace.parse(shape).dims == (None, None, 0)


def test_a_state_of_every_kind_is_written_back():
    envelope = spec_with_state(
        {"list_value": {"values": [{"float64_value": 0.5}, {"string_value": "s"}]}},
        {"dict_value": {"fields": {"k": {"bool_value": False}}}},
        {"numpy_value": {"dtype": "DT_INT32", "int_val": [3]}},
    )
    parsed = trace.parse(envelope)
    assert parsed.to_message() == envelope
    assert repr(parsed).startswith("([0.5, 's'], {'k': False}, Unknown[")


def test_the_deepest_state_that_protobuf_allows():
    state = {"bool_value": True}
    for _ in range(48):
        state = {"list_value": {"values": [state]}}
    parsed = trace.parse(spec_with_state(state))
    assert parsed.to_message() == spec_with_state(state)
    assert repr(parsed).count("[") == 48


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "no representation"),
        (b"\x0a\x7f", "offset"),
        ("nested.binpb", "expected bytes"),
        (TF["SerializedLiteral"](int_value=1), "expected a .*SerializedTraceType"),
    ],
)
def test_input_that_is_no_trace_type(data, reason):
    with pytest.raises(dp.DecodeError, match=reason):
        trace.parse(data)


ONE_AS_KEYS = [{"int_value": 1}, {"bool_value": True}]

# Each with the reason that `parse` gives, and the end of the path and the rule that it breaks.
BROKEN_RULES = [
    (wrapped("SerializedLiteral"), "no value", "representation", "literal_has_value"),
    (raw("SerializedLiteral", b"\x22\x01\xff"), "UTF-8", "representation", "literal_has_value"),
    (wrapped("SerializedDict", values=[ONE]), "0 have 1", "keys", "keys_match_values"),
    (
        wrapped("SerializedDict", keys=ONE_AS_KEYS, values=[ONE, ONE]),
        "key 1 occurs more than once",
        "keys",
        "keys_match_values",
    ),
    (
        wrapped("SerializedDict", keys=[{}], values=[ONE]),
        "no value",
        "keys[0]",
        "literal_has_value",
    ),
    (
        wrapped("SerializedNamedTuple", attribute_names=["x"]),
        "1 have 0",
        "attribute_names",
        "names_match_attributes",
    ),
    (
        wrapped(
            "SerializedAttrs",
            named_attributes={
                "attribute_names": ["x", "x"],
                "attributes": {"components": [ONE, ONE]},
            },
        ),
        "'x' occurs more than once",
        "named_attributes.attribute_names",
        "names_match_attributes",
    ),
]


@pytest.mark.parametrize(("envelope", "reason", "path_end", "rule"), BROKEN_RULES)
def test_rules_find_what_parse_refuses(envelope, reason, path_end, rule):
    with pytest.raises(dp.DecodeError, match=reason) as caught:
        trace.parse(in_list(envelope))
    assert caught.value.path == "[1]"
    (violation,) = dp.violations(in_list(envelope))
    assert violation.path.startswith("representation.components_tuple.components[1].")
    assert violation.path.endswith(path_end)
    assert (violation.rule, violation.message) == (f"trace.{rule}", caught.value.reason)


def test_rules_judge_an_impostor_by_its_bytes():
    package = TF["SerializedDict"].name.rpartition(".")[0]
    text = f'syntax = "proto3"; package {package}; message SerializedDict {{ string keys = 1; }}'
    (violation,) = dp.violations(dp.loads(text)["SerializedDict"](keys="~"))
    assert "is not TensorFlow's" in violation.message


def bounded(**minimum):
    bound = {"dtype": "DT_INT32", "int_val": [1]}
    spec = {"dtype": "DT_INT32", "shape": {"dim": [{"size": -1}, {"size": 2}]}}
    return wrapped("BoundedTensorSpecProto", minimum=bound | minimum, maximum=bound, **spec)


@pytest.mark.parametrize(
    ("envelope", "reason"),
    [
        (Envelope(), "no representation"),
        (raw("SerializedTuple", b"\x0a\x05"), "not a valid .*SerializedTuple"),
        (raw("SerializedNamedTuple", b"\x0a\x01\xff"), "UTF-8"),
        (wrapped("TensorSpecProto"), "dtype is 0"),
        (wrapped("SerializedDType", datatype=77), "dtype is 77"),
        (wrapped("TypeSpecProto", type_state={"bool_value": True}), "must be a tuple"),
        (spec_with_state({}), "is empty"),
        (bounded(dtype="DT_INVALID"), "bound"),
        (bounded(tensor_content=b"abc"), "bound"),
        (bounded(tensor_shape={"dim": [{"size": 3}]}), "shape"),
        (bounded(tensor_shape={"dim": [{"size": 10**8}, {"size": 1}]}), "bound"),
    ],
)
def test_bad_representations_are_refused_with_their_place(envelope, reason):
    with pytest.raises(dp.DecodeError, match=reason) as caught:
        trace.parse(in_list(envelope))
    assert caught.value.path == "[1]"
