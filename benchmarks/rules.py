"""`violations` beside bare protovalidate, and validation as nesting grows."""

import protovalidate

import dynproto as dp
from benchmarks.harness import ROOT, compare

NESTED = """syntax = "proto3"; import "buf/validate/validate.proto";
message Node { int32 n = 1 [(buf.validate.field).int32.gt = 0]; Node child = 2; }"""


def main() -> None:
    order = dp.load(ROOT / "examples" / "service")["Order"]
    bare = protovalidate.Validator().collect_violations
    for count, qty in ((1, 1), (10, 1), (1000, 1), (10, 0)):
        message = order(email="a@example.com", lines=[{"sku": "s", "qty": qty}] * count)
        title = f"violations, {count:,} {'valid' if qty else 'invalid'} lines"
        compare(
            title, lambda m=message: dp.violations(m), {"protovalidate": lambda m=message: bare(m)}
        )
    node = dp.loads(NESTED)["Node"]
    for levels in (10, 100):
        data = {"n": 1}
        for _ in range(levels - 1):
            data = {"n": 1, "child": data}
        message = node.from_dict(data)
        compare(
            f"violations, {levels} levels",
            lambda m=message: dp.violations(m),
            {"protovalidate": lambda m=message: bare(m)},
        )
        compare(
            f"model_validate with rules, {levels} levels",
            lambda d=data: node.model.model_validate(d),
            {},
        )


if __name__ == "__main__":
    main()
