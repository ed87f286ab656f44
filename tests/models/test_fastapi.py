import json

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from openapi_spec_validator import validate

import dynproto as dp
from examples.service.app import app
from tests.support.messages import random_messages

ORDER = {"email": "a@example.com", "lines": [{"sku": "s", "qty": 2, "unitCents": "150"}]}


def test_the_example_answers_in_protojson():
    receipt = TestClient(app).post("/orders", json=ORDER).json()
    assert (receipt["status"], receipt["totalCents"]) == ("ACCEPTED", "300")
    assert receipt["placedAt"].endswith("Z")


@pytest.mark.parametrize(
    ("change", "loc"),
    [
        ({"email": "nobody"}, ["email"]),
        ({"lines": [{"sku": "s", "qty": 0}]}, ["lines", 0, "qty"]),
        ({"lines": [{"sku": "s", "qty": float("nan")}]}, ["lines", 0, "qty"]),
        ({"lines": [{"sku": "\ud800", "qty": 1}]}, ["lines", 0, "sku"]),
        ({"address": "a", "locker": "b"}, ["locker"]),
        ({"nope": 1}, ["nope"]),
        ({"nope": float("nan")}, ["nope"]),
        ({"nope": "\ud800"}, ["nope"]),
    ],
)
def test_bad_input_is_422_with_the_path(change, loc):
    headers = {"content-type": "application/json"}
    response = TestClient(app).post("/orders", content=json.dumps(ORDER | change), headers=headers)
    assert response.status_code == 422
    assert [error["loc"] for error in response.json()["detail"]] == [["body", *loc]]


def test_the_openapi_document_is_valid():
    document = TestClient(app).get("/openapi.json").json()
    validate(document)
    line = document["components"]["schemas"]["Line"]
    assert line["properties"]["unitCents"]["description"] == "The price of one, in cents."
    assert line["required"] == ["sku", "qty"]


def test_every_kind_of_field_is_echoed(every):
    echo, kind = FastAPI(), every["Everything"].model

    @echo.post("/")
    def answer(body: kind) -> kind:
        return body

    client = TestClient(echo)
    validate(client.get("/openapi.json").json())
    for message in random_messages(every["Everything"], 40, seed=3):
        tree = json.loads(dp.to_json(message))
        assert client.post("/", json=tree).json() == tree


@pytest.mark.parametrize(
    "body",
    [
        b"[NaN]",
        b'{"\\ud800": 1}',
        b'{"wellKnown": {"when": {"seconds": 1000000000000000}}}',
        b'{"payload": {"@type": "\\ud800/every.Leaf"}}',
    ],
)
def test_no_body_gives_a_server_error(every, body):
    echo, kind = FastAPI(), every["Everything"].model

    @echo.post("/")
    def answer(body: kind) -> kind:
        return body

    response = TestClient(echo).post(
        "/", content=body, headers={"content-type": "application/json"}
    )
    assert response.status_code == 422
