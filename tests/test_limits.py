"""Up to a limit everything works. Past it comes a dynproto error, under caps on memory and time."""

import copy
import pickle
import subprocess
import sys

import pytest

import dynproto as dp
from tests.support.messages import canonical

CAPPED = """if True:
    import resource, pydantic, dynproto as dp
    from tests.test_limits import *
    schema = dp.load("tests/support")
    T = schema["Everything"]
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    for attempt in {attempts!r}:
        try:
            eval(attempt)
        except (dp.Error, pydantic.ValidationError) as error:
            assert "depth" in str(error), (attempt, str(error)[-300:])
        else:
            raise AssertionError(attempt)
"""


def chain(message_type, levels, step=lambda message: message.child):
    root = inner = message_type()
    for _ in range(levels):
        inner = step(inner)
    inner.SetInParent()
    return root


def any_chain(message_type, levels):
    message = message_type()
    for _ in range(levels):
        outer = message_type()
        outer.payloads.add().Pack(message)
        message = outer
    return message


def nested(key, levels, inner):
    for _ in range(levels):
        inner = {key: inner}
    return inner


def cyclic(key):
    data = {}
    data[key] = [data, data]
    return data


def cyclic_model(message_type):
    model = message_type.model()
    model.children += [model, model]
    return model


@pytest.mark.parametrize(
    "make",
    [
        lambda kind: chain(kind, 100),
        lambda kind: chain(kind, 100, lambda message: message.children.add()),
        lambda kind: any_chain(kind, 200),
        lambda kind: kind(well_known={"struct": nested("k", 32, {})}),
    ],
)
def test_the_deepest_message_goes_through_every_form(every, make):
    kind = every["Everything"]
    message = make(kind)
    model = kind.model.from_bytes(dp.to_bytes(message))
    results = [
        kind.from_json(dp.to_json(message)),
        kind.from_json(dp.to_json(message, indent=1)),
        kind.from_dict(dp.to_dict(message)),
        kind.from_text(dp.to_text(message)),
        kind.model.model_validate_json(model.model_dump_json()),
        kind.model.model_validate(dp.to_dict(message)),
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
    ]
    assert {dp.to_bytes(result) for result in results} == {dp.to_bytes(message)}
    assert results[-1] == model
    assert not dp.violations(message)
    assert list(dp.walk(message))


def test_one_level_more_is_refused_and_max_depth_allows_it(every):
    kind = every["Everything"]
    message = any_chain(kind, 201)
    with pytest.raises(dp.EncodeError, match="max_depth"):
        dp.to_json(message)
    text = dp.to_json(message, max_depth=201)
    with pytest.raises(dp.DecodeError, match="max_depth"):
        kind.from_json(text)
    assert kind.from_json(text, max_depth=201) == message
    with pytest.raises(dp.DecodeError, match="depth"):
        kind(child=chain(kind, 100))
    with pytest.raises(dp.DecodeError, match="max_depth"):
        kind.parse(dp.to_bytes(chain(kind, 5)), max_depth=4)
    assert canonical(kind(payload=chain(kind, 100)))


@pytest.mark.parametrize(
    "attempts",
    [
        [
            f"dp.{call}(chain(T, {levels}))"
            for call in (
                "to_bytes",
                "to_json",
                "to_dict",
                "to_text",
                "to_model",
                "pack",
                "violations",
            )
            for levels in (101, 100_000)
        ],
        [
            *(
                f"dp.{call}(any_chain(T, 2000))"
                for call in ("to_json", "to_dict", "to_text", "to_model")
            ),
            "dp.violations(any_chain(T, 2000))",
            "list(dp.walk(any_chain(T, 2000)))",
            "T.parse(dp.to_bytes(any_chain(T, 2000)), strict=True)",
            "dp.to_json(any_chain(T, 3000), max_depth=10**6)",
            "T.parse(chain(T, 5000).SerializeToString())",
            "T.parse(b'\\xd3\\x3e' * 100_000)",
            "dp.write(chain(T, 101), 'never-written')",
            "dp.to_bytes(chain(T, 100_000, lambda m: [m.children.add(), m.children.add()][1]))",
            "dp.to_bytes(chain(T, 101, lambda m: [m.children.add() for _ in range(3)][1]))",
        ],
        [
            "T.from_json('{\"child\":' * 101 + '{}' + '}' * 101)",
            "T.from_json('{\"child\":' * 1_000_000)",
            "T.from_json('{\"wellKnown\":{\"value\":' + '[' * 60 + ']' * 60 + '}}')",
            "T.from_text('child {' * 101 + '}' * 101)",
            "T.from_text('payload { [a.b/every.Everything] {' * 100_000)",
            "T.from_text('nope {' * 100_000, ignore_unknown=True)",
            "T.model.model_validate_json('[' * 1_000_000)",
            "T.from_dict(nested('child', 100_000, {}))",
            "T.model(**nested('child', 100_000, {}))",
            "T(well_known={'struct': nested('k', 34, {})})",
            "T.from_dict(cyclic('children'))",
            "T.model.model_validate(cyclic('children'))",
            "T(well_known={'struct': cyclic('k')})",
            "cyclic_model(T).to_bytes()",
            "cyclic_model(T).model_dump_json()",
        ],
    ],
    ids=["messages", "any and bytes", "input"],
)
def test_past_the_limit(attempts):
    command = [sys.executable, "-c", CAPPED.format(attempts=attempts)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=180)
    assert result.returncode == 0, result.stderr[-2000:]
