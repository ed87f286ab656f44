"""Where the official conformance suite asks more of text format than Google's parser gives."""

import pytest

import dynproto as dp

SOURCE = """
syntax = "proto2";
package shop.v1;
message Item {
  reserved "price", "maker";
  optional string name = 1;
  optional bytes code = 2;
  optional Item part = 3;
  extensions 100 to 199;
}
extend Item { optional int32 shelf_42 = 100; }
"""


@pytest.fixture(scope="module")
def Item():
    return dp.loads(SOURCE)["Item"]


@pytest.mark.parametrize(
    "value", ["true", "-1", "0.5,", "CHEAP", '"a" "b"', "{ a: 1 }", "< b {} >;", "[1, 2]"]
)
def test_a_reserved_name_is_passed_over(Item, value):
    text = f'price: {value} name: "a" part {{ maker: {value} }}'
    assert Item.from_text(text) == Item(name="a", part={})


def test_a_name_that_is_not_reserved_is_still_refused(Item):
    with pytest.raises(dp.DecodeError, match='no field named "prize"') as caught:
        Item.from_text("price: 1\nprize: 1")
    assert caught.value.line == 2


@pytest.mark.parametrize("text", ["price:", "price {", "price {" * 20_000], ids=len)
def test_a_reserved_field_must_be_well_formed(Item, text):
    with pytest.raises(dp.DecodeError):
        Item.from_text(text)


@pytest.mark.parametrize(
    ("literal", "value"), [(r"a\?", "a?"), (r"\\?", "\\?"), (r"\\\?\n", "\\?\n"), ("??", "??")]
)
def test_a_question_mark_may_be_escaped(Item, literal, value):
    item = Item.from_text(f"name: '{literal}' code: '{literal}'")
    assert (item.name, item.code) == (value, value.encode())


@pytest.mark.parametrize("name", ["sh op.v\t1.shelf_\n42", "shop . v1.sh # a note\nelf_42 "])
def test_an_extension_name_may_hold_spaces_and_comments(Item, name):
    assert dp.to_dict(Item.from_text(f"[{name}]: 7")) == {"[shop.v1.shelf_42]": 7}


def test_names_after_an_extension_stay_apart(Item):
    item = Item.from_text('[shop.v1.shelf_42]: 7 price: CHEAP name: "a"')
    assert item.name == "a"
