import contextlib
import pickle

from hypothesis import given
from hypothesis import strategies as st

import dynproto as dp
from dynproto import trace

values = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text()
shapes = st.none() | st.lists(st.none() | st.integers(0, 2), max_size=2)
names = st.sampled_from(["x", "y", "ü"])


def containers(children):
    records = st.dictionaries(names, children)
    return st.one_of(
        st.lists(children, max_size=3).map(lambda parts: trace.Tuple(*parts)),
        st.lists(children, max_size=3).map(lambda parts: trace.List(*parts)),
        st.builds(trace.Dict, st.dictionaries(values, children, max_size=3)),
        st.builds(trace.NamedTuple, names, records),
        st.builds(trace.Attrs, names, records),
    )


leaves = st.one_of(
    st.builds(trace.Literal, values),
    st.builds(trace.TensorSpec, shapes, st.sampled_from(["int8", "string"]), st.none() | names),
    st.builds(trace.TensorShape, shapes),
    st.builds(trace.SparseTensorSpec, shapes),
)
types = st.recursive(leaves, containers, max_leaves=8)


@st.composite
def relatives(draw):
    """Three types that differ in their shapes and in the order of their keys."""

    def make():
        first, second, third = (draw(shapes) for _ in range(3))
        items = [("a", trace.TensorSpec(first)), (1, [trace.SparseTensorSpec(second)])]
        return trace.from_value((dict(draw(st.permutations(items))), trace.TensorShape(third)))

    return make(), make(), make()


@given(types)
def test_bytes_and_pickles_give_back_the_same_type(traced):
    for copy in (trace.parse(traced.to_bytes()), pickle.loads(pickle.dumps(traced))):
        assert (copy, hash(copy), repr(copy)) == (traced, hash(traced), repr(traced))
        assert copy.is_subtype_of(traced)
        assert copy.most_specific_common_supertype([traced]) == traced
    assert dp.violations(traced.to_message()) == []


@given(relatives())
def test_the_supertype_is_the_least_upper_bound(three):
    a, b, c = three
    joined = a.most_specific_common_supertype([b])
    assert a.is_subtype_of(joined) and b.is_subtype_of(joined)
    assert {joined} == {b.most_specific_common_supertype([a])}
    assert a.is_subtype_of(b) == (joined == b) == (a.why_not_subtype_of(b) is None)
    of_all = a.most_specific_common_supertype([b, c])
    assert joined.is_subtype_of(of_all)
    assert joined.most_specific_common_supertype([c]) == of_all


@given(types, st.data())
def test_damaged_bytes_are_refused_or_read_as_a_sound_type(traced, data):
    damaged = bytearray(traced.to_bytes())
    damaged[-data.draw(st.integers(1, len(damaged)))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(dp.DecodeError):
        parsed = trace.parse(damaged)
        assert trace.parse(parsed.to_bytes()) == parsed
