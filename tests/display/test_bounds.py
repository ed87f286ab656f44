import sys
import tracemalloc

import dynproto as dp
from dynproto.display import text


def test_long_values_are_cut(every, render):
    message = every["Scalars"](a_string="s" * 10**6, some_bytes=bytes(10**6))
    for shown in map(render, (message, dp.to_model(message))):
        assert len(shown) < 6000
        assert "1,000,000 characters" in shown and "1.0 MB" in shown


def test_long_lists_and_maps_are_cut_with_a_count(every):
    assert "… 99,990 more" in repr(every["Lists"](leaves=[{}] * 100_000))
    assert "… 4,990 more" in repr(every["Maps"](by_int=dict.fromkeys(range(5000), "")))


def test_a_whole_map_can_be_asked_for(every):
    message = every["Maps"](by_int=dict.fromkeys(range(3000), ""))
    assert text.render(message, rows=10**6, items=10**6).count(': ""') == 3000


def test_a_bushy_message_still_shows_its_last_field(every, render):
    tree = {"number": 1}
    for _ in range(4):
        tree = {"children": [tree] * 12}
    shown = render(every["Everything"](**tree, word="last"))
    assert "last" in shown and len(shown) < 300_000


def test_nesting_of_any_depth_is_drawn(every, render):
    message = innermost = every["Everything"]()
    for _ in range(3000):
        innermost = innermost.child
    innermost.number = 424242
    assert "424242" not in render(message)
    assert "424242" in render(message, rows=sys.maxsize, depth=sys.maxsize)


def test_a_chain_of_anys_is_cut(every, render):
    packed = dp.pack(every["Leaf"](n=424242))
    for _ in range(1200):
        packed = dp.pack(packed)
    assert "424242" not in render(packed)


def test_a_view_is_not_copied(every, render):
    message = every["Everything"](scalars={"a_string": "é" * 10**6, "some_bytes": bytes(10**7)})
    message.lists.MergeFromString(b"\x12\x80\x80\x80\x04" + bytes(1 << 23))
    view = every["Everything"].view(dp.to_bytes(message))
    render(view)
    tracemalloc.start()
    try:
        shown = render(view)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 500_000
    assert "ééé" in shown and "10.0 MB" in shown and "2,097,1" in shown


def test_only_so_many_bytes_of_a_message_are_read(every):
    blob = {"scalars": {"some_bytes": bytes(9 * 10**6), "an_int32": 7}}
    shown = repr(every["Everything"](children=[blob] * 4))
    assert shown.count("9.0 MB") == 2 and shown.count("(not read)") == 2
    assert shown.count("an_int32: 7") == 4
    assert repr(every["Lists"](blobs=[bytes(9 * 10**6)] * 3)).count("(not read)") == 1


def test_a_huge_any_is_opened_only_on_request(every):
    packed = dp.pack(every["Scalars"](some_bytes=bytes(10**7)))
    assert "10.0 MB, not opened" in repr(packed)
    assert "some_bytes" in text.render(packed, rows=10**5)
