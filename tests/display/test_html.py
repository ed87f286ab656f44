from html.parser import HTMLParser
from itertools import pairwise

import dynproto as dp
from tests.support.messages import random_messages

HOSTILE = '<script>alert(1)</script><img src=x onerror="f()">$x$'
TAGS = {"style", "div", "span", "details", "summary", "svg", "path"}
TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}
ATTRIBUTES = {"class", "open", "style", "width", "height", "role", "aria-label", "d"}


class Page(HTMLParser):
    """Fails on markup that is unbalanced, or is not ours."""

    def __init__(self, shown):
        super().__init__()
        self.stack, self.tags, self.pieces = [], [], []
        self.feed(shown._repr_html_())
        assert not self.stack
        self.text = "".join(self.pieces)

    def handle_starttag(self, tag, attrs):
        assert tag in TAGS and dict(attrs).keys() <= ATTRIBUTES
        self.stack.append(tag)
        self.tags.append(f"{tag} open" if "open" in dict(attrs) else tag)

    def handle_endtag(self, tag):
        assert self.stack.pop() == tag

    def handle_data(self, data):
        if self.stack != ["style"]:
            self.pieces.append(data)


def test_random_objects_give_sound_markup(every):
    kind = every["Everything"]
    messages = list(random_messages(kind, 25, wild=True))
    for message, other in pairwise(messages):
        data = dp.to_bytes(message)
        for shown in (message, dp.diff(message, other), dp.explain(data[:-1], kind)):
            page = Page(shown)
            assert page.text.isprintable() and "cannot be shown" not in page.text


def test_data_is_escaped_wherever_it_stands(every):
    message = every["Everything"](word=HOSTILE, maps={"by_string": {HOSTILE: 1}})
    message.payload.type_url = HOSTILE
    schema = dp.loads({"<b>.proto": f'syntax = "proto3";\n// {HOSTILE}\nmessage M {{}}'})
    objects = [
        message,
        dp.to_model(message),
        dp.diff(message, every["Everything"](maps={})),
        dp.explain(dp.to_bytes(message)),
        schema,
        schema["M"],
        dp.trace.from_value({HOSTILE: HOSTILE}),
        every["Leaf"].records(HOSTILE),
    ]
    for shown in objects:
        page = Page(shown)
        assert "<script>alert(1)</script>" in page.text
        assert not any("$x$" in piece for piece in page.pieces)


def test_a_large_tree_starts_mostly_folded(fixtures):
    page = Page(dp.bundled("onnx")["ModelProto"].read(fixtures / "onnx" / "model.onnx"))
    assert 1 < page.tags.count("details open") < page.tags.count("details")
    assert "then_branch" in page.text


def test_findings_are_tables(every):
    changes = Page(dp.diff(every["Leaf"](n=1), every["Leaf"](n=2, label="b")))
    assert changes.tags.count("tr") == 3
    violations = Page(dp.violations(every["Needy"].message_class()))
    assert violations.tags.count("tr") == 2 and "needed" in violations.text


def test_a_type_unfolds_to_the_types_of_its_fields(every):
    assert "A count." in Page(every["Everything"]).text
    assert "A count." not in repr(every["Everything"])


def test_a_trace_type_is_a_tree():
    page = Page(dp.trace.from_value({"a": [1] * 100, "b": ("x", 2.5)}))
    assert '["a"]: List' in page.text and "… 80 more" in page.text
    assert "[1]: Literal[2.5]" in page.text
