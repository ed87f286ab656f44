import json

import pytest

import dynproto as dp

Options = dp.bundled("tensorflow")["tensorflow.data.Options"]

ROUND_TRIPS = {
    "bytes": lambda options: Options.parse(dp.to_bytes(options)),
    "dict": lambda options: Options.from_dict(dp.to_dict(options)),
    "json": lambda options: Options.from_json(dp.to_json(options)),
    "text": lambda options: Options.from_text(dp.to_text(options)),
    "model": lambda options: dp.to_model(options).to_message(),
    "model json": lambda options: Options.model.model_validate_json(
        dp.to_model(options).model_dump_json()
    ).to_message(),
}

AMOUNTS = {
    "autotune_options": ["cpu_budget", "ram_budget", "initial_parallelism", "min_parallelism"],
    "threading_options": ["max_intra_op_parallelism", "private_threadpool_size"],
    "distribute_options": ["num_devices"],
}


@pytest.fixture(params=["fixtures", "corpus"])
def recorded(request):
    """Each Options file that TensorFlow wrote, with what it holds."""
    folder = request.getfixturevalue(request.param)
    manifest = json.loads((folder / "manifest.json").read_text())
    entries = [entry for entry in manifest if entry["kind"] == "tf_data_options"]
    assert entries
    return [((folder / entry["file"]).read_bytes(), entry["expect"]) for entry in entries]


@pytest.mark.parametrize("form", ROUND_TRIPS)
def test_every_form_keeps_what_tensorflow_set(recorded, form):
    for data, _ in recorded:
        assert dp.to_bytes(ROUND_TRIPS[form](Options.parse(data))) == data


def test_json_is_tensorflows(recorded):
    for data, expect in recorded:
        assert Options.from_json(json.dumps(expect["json"])) == Options.parse(data)


def test_only_negative_settings_break_a_rule(recorded):
    for data, expect in recorded:
        negative = [v for v in expect["settings"].values() if isinstance(v, int) and v < 0]
        assert len(dp.violations(Options.parse(data))) == len(negative)


def test_unset_false_zero_and_off_look_different_in_every_form():
    settings = {
        "deterministic": False,
        "distribute_options": {"auto_shard_policy": "OFF", "num_devices": 0},
        "external_state_policy": "POLICY_WARN",
    }
    explicit, unset = Options(**settings), Options(distribute_options={})
    assert explicit.HasField("deterministic") and not unset.HasField("deterministic")
    assert (dp.to_dict(explicit), dp.to_dict(unset)) == (settings, {"distribute_options": {}})
    assert json.loads(dp.to_json(unset)) == {"distributeOptions": {}}
    assert json.loads(dp.to_json(explicit)) == {
        "deterministic": False,
        "distributeOptions": {"autoShardPolicy": "OFF", "numDevices": 0},
        "externalStatePolicy": "POLICY_WARN",
    }
    for line in ("deterministic: false", "num_devices: 0", "OFF", "POLICY_WARN"):
        assert line in dp.to_text(explicit) and line not in dp.to_text(unset)
    for options, expected in ((explicit, (False, 0, 0, -1)), (unset, (None, None, None, 0))):
        model = dp.to_model(options)
        group = model.distribute_options
        found = model.deterministic, model.external_state_policy, group.num_devices
        assert (*found, group.auto_shard_policy) == expected


def test_merging_lets_false_and_zero_win():
    merged = Options(deterministic=True, slack=True, autotune_options={"cpu_budget": 8})
    merged.MergeFrom(Options(deterministic=False, autotune_options={"cpu_budget": 0}))
    assert merged == Options(deterministic=False, slack=True, autotune_options={"cpu_budget": 0})


@pytest.mark.parametrize(
    ("group", "name"), [(group, name) for group, names in AMOUNTS.items() for name in names]
)
def test_amounts_may_be_zero_but_not_negative(group, name):
    assert dp.violations(Options(**{group: {name: 0}})) == []
    (violation,) = dp.violations(Options(**{group: {name: -1}}))
    assert (violation.path, violation.rule) == (f"{group}.{name}", "tf.data.not_negative")


def test_an_older_schema_keeps_newer_options_and_still_has_the_rule(fixtures):
    older = dp.loads(
        """
        syntax = "proto3";
        package tensorflow.data;
        message AutotuneOptions { optional int64 ram_budget = 3; }
        message Options { AutotuneOptions autotune_options = 7; }
        """
    )["Options"]
    path = fixtures / "tf_data_options/negative.binpb"
    options = older.read(path)
    assert [violation.path for violation in dp.violations(options)] == [
        "autotune_options.ram_budget"
    ]
    assert Options.parse(dp.to_model(options).to_bytes()) == Options.read(path)
