import pickle

import pytest

import dynproto as dp
from dynproto import trace
from dynproto.trace import Literal, TensorSpec, Tuple

TF = dp.bundled("tensorflow")
OWN = dp.load(
    TF,
    {
        "own.proto": """
            syntax = "proto3";
            import "tensorflow/core/function/trace_type/default_types.proto";
            import "tensorflow/core/function/trace_type/serialization.proto";
            message Layer {
              tensorflow.core.function.trace_type.serialization.SerializedTraceType input = 1;
              map<string, tensorflow.core.function.trace_type.serialization.SerializedTraceType>
                weights = 2;
              tensorflow.core.function.trace_type.default_types.SerializedTuple outputs = 3;
              repeated int32 axes = 4;
              string token = 5 [debug_redact = true];
            }
        """
    },
)


class UpTo(trace.Custom):
    def fits(self, other):
        return self.name == other.name and self.index <= other.index


class Bundle(trace.Custom):
    pass


class Flags(trace.Custom):
    def fits(self, other):
        return self.id & other.id == self.id

    def widen(self, other):
        return Flags(id=self.id | other.id)


class Layer(trace.Custom):
    pass


@pytest.fixture(autouse=True)
def registered():
    classes = {
        UpTo: TF["MyCustomRepresentation"],
        Bundle: TF["MyCompositeRepresentation"],
        Flags: TF["MyMultiClassRepresentation"].message_class,
        Layer: OWN["Layer"],
    }
    for cls, representation in classes.items():
        trace.register(representation)(cls)
    yield
    for cls in classes:
        trace.unregister(cls)


def test_reads_and_writes_what_tensorflow_packed(fixtures):
    seven = UpTo(index=7, name="seven")
    expected = {
        "custom": seven,
        "composite": Bundle(elements=[seven, TensorSpec([4])]),
        "multiclass": Flags(id=2),
    }
    for name, built in expected.items():
        data = (fixtures / f"trace_types/{name}.binpb").read_bytes()
        assert {trace.parse(data), pickle.loads(pickle.dumps(built))} == {built}
        assert built.to_bytes() == data
    assert expected["composite"].elements[0].name == "seven"
    assert repr(Bundle(elements=[seven])) == "Bundle[UpTo(index=7, name='seven')]"


@pytest.mark.parametrize(
    ("name", "cls"), [("custom", UpTo), ("composite", Bundle), ("multiclass", Flags)]
)
def test_the_corpus_round_trips(corpus, name, cls):
    data = (corpus / f"trace_types/{name}.binpb").read_bytes()
    assert (type(trace.parse(data)), trace.parse(data).to_bytes()) == (cls, data)


def test_overrides_apply_at_any_depth():
    def nested(index, flags):
        return Tuple(Bundle(elements=[UpTo(index=index), Flags(id=flags)]))

    assert nested(1, 1).is_subtype_of(nested(2, 3))
    reason = nested(3, 1).why_not_subtype_of(nested(2, 3))
    assert reason == "[0].elements[0]: UpTo(index=3) is not UpTo(index=2)"
    assert nested(1, 1).most_specific_common_supertype([nested(5, 2), nested(2, 4)]) == nested(5, 7)
    assert UpTo(name="a").most_specific_common_supertype([UpTo(name="b")]) is None


def test_children_are_found_in_fields_maps_and_submessages():
    def layer(size):
        spec = TensorSpec([size])
        outputs = {"components": [spec]}
        return Layer(input=spec, weights={"w": spec, "b": Literal(0)}, outputs=outputs, axes=[1])

    joined = layer(2).most_specific_common_supertype([layer(3)])
    assert trace.parse(joined.to_bytes()) == joined == layer(None)
    labels = [label for label, _ in joined.labelled_children()]
    assert labels == ["input", 'weights["b"]', 'weights["w"]', "outputs.components[0]"]
    assert joined.input == joined.weights["w"] == trace.parse(joined.outputs.components[0])
    assert (joined.axes, Layer().input) == ((1,), None)
    assert Layer().why_not_subtype_of(Layer(input=joined)) == "the children are [], not ['input']"
    with pytest.raises(AttributeError, match="no field 'bias'"):
        _ = joined.bias


def test_redacted_fields_are_masked():
    secret = Layer(token="hunter2")
    assert "hunter2" not in f"{secret!r} {secret.why_not_subtype_of(Layer())}"
    assert secret.token == "hunter2"


def test_children_cannot_be_redacted():
    source = """
        syntax = "proto3";
        import "tensorflow/core/function/trace_type/serialization.proto";
        message Vault {
          map<string, tensorflow.core.function.trace_type.serialization.SerializedTraceType>
            held = 1 [debug_redact = true];
        }
    """
    vault = dp.load(TF, {"vault.proto": source})["Vault"]
    with pytest.raises(dp.SchemaError, match="debug_redact"):
        trace.register(vault)(type("Vault", (trace.Custom,), {}))


def test_composites_spend_the_depth_limit():
    data = Bundle(elements=[Bundle(elements=[Literal(1)])]).to_bytes()
    assert trace.parse(data, max_depth=6).elements[0].elements == (Literal(1),)
    with pytest.raises(dp.DecodeError, match="max_depth"):
        trace.parse(data, max_depth=5)


@pytest.mark.parametrize("name", ["MyMultiClassRepresentation", "SerializedLiteral"])
def test_one_representation_has_one_class(name):
    class Rival(trace.Custom):
        pass

    with pytest.raises(dp.SchemaError, match=f"{name} already represents"):
        trace.register(TF[name])(Rival)
    assert type(trace.parse(Flags(id=1).to_bytes())) is Flags


def test_defining_a_class_again_replaces_it():
    again = type("Bundle", (trace.Custom,), {"__module__": __name__})
    trace.register(OWN["MyCompositeRepresentation"])(again)
    assert type(trace.parse(Bundle().to_bytes())) is again
    trace.unregister(again)
    assert type(trace.parse(Bundle().to_bytes())) is trace.Unknown


class Unregistered(trace.Custom):
    def is_subtype_of(self, other):
        return True


@pytest.mark.parametrize(
    ("call", "error", "reason"),
    [
        (lambda: trace.register(Bundle), TypeError, "expected a message type"),
        (lambda: trace.register(TF["Example"])(int), TypeError, "subclass of trace.Custom"),
        (lambda: trace.register(TF["Example"])(Unregistered), TypeError, "override fits"),
        (lambda: trace.register(TF["Example"])(Bundle), dp.SchemaError, "cannot be represented"),
        (Unregistered, dp.SchemaError, "decorate it with register"),
        (lambda: UpTo(nmae="a"), dp.EncodeError, "nmae"),
        (lambda: Bundle(elements=[{}]), dp.EncodeError, "no representation"),
    ],
)
def test_misuse_is_explained(call, error, reason):
    with pytest.raises(error, match=reason):
        call()
