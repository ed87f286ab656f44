"""`load_grpc` against real servers on 127.0.0.1. No test opens a channel to anywhere else."""

import pickle
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_reflection.v1alpha import reflection, reflection_pb2

import dynproto as dp

Request = reflection_pb2.ServerReflectionRequest
Response = reflection_pb2.ServerReflectionResponse
V1, V1ALPHA = "grpc.reflection.v1.ServerReflection", "grpc.reflection.v1alpha.ServerReflection"
DESCRIPTOR_PROTO = "google/protobuf/descriptor.proto"

SOURCES = {
    "shop.proto": """
        syntax = "proto3";
        package shop;
        import "marks.proto";
        import public "item.proto";
        import "google/type/money.proto";
        message Quote { Item item = 1 [(mark) = "x"]; google.type.Money price = 2; }
        // Sells things.
        service Shop { rpc Ask(Item) returns (Quote); }
    """,
    "stock.proto": """
        syntax = "proto3";
        package shop;
        import "marks.proto";
        import "item.proto";
        service Stock { rpc Watch(Item) returns (stream Item); }
    """,
    "item.proto": """
        syntax = "proto3";
        package shop;
        import "google/protobuf/timestamp.proto";
        message Item { string sku = 1; google.protobuf.Timestamp made = 2; }
    """,
    "marks.proto": """
        syntax = "proto3";
        import "google/protobuf/descriptor.proto";
        extend google.protobuf.FieldOptions { string mark = 50000; }
    """,
    "detail.proto": 'syntax = "proto3"; package shop; message Detail { string why = 1; }',
}


@pytest.fixture(scope="module")
def shop():
    return dp.loads(SOURCES)


class Reflector:
    """A reflection service that sends one file for each question, and is easy to spoil."""

    def __init__(self, schema):
        files = FileDescriptorSet.FromString(schema.descriptor_set).file
        self.files = {file.name: file for file in files}
        self.services = {"shop.Shop": "shop.proto", "shop.Stock": "stock.proto"}
        self.calls = []

    def __call__(self, requests, context):
        self.calls.append(dict(context.invocation_metadata()))
        for request in requests:
            name = request.file_by_filename or self.services.get(request.file_containing_symbol)
            if request.HasField("list_services"):
                yield Response(
                    list_services_response={"service": [{"name": n} for n in self.services]}
                )
            elif name in self.files:
                yield Response(file_descriptor_response={"file_descriptor_proto": self.send(name)})
            else:
                yield Response(error_response={"error_code": 5, "error_message": "not found"})

    def send(self, name):
        return [self.files[name].SerializeToString()]


@pytest.fixture
def reflector(shop):
    return Reflector(shop)


@pytest.fixture
def serve():
    """Starts a server with these reflection services by name, and gives its address."""
    with ExitStack() as cleanup:

        def start(services, prepare=lambda server: None):
            server = grpc.server(ThreadPoolExecutor(2))
            for name, answer in services.items():
                handler = grpc.stream_stream_rpc_method_handler(
                    answer, Request.FromString, Response.SerializeToString
                )
                add_methods(server, name, ServerReflectionInfo=handler)
            prepare(server)
            port = server.add_insecure_port("127.0.0.1:0")
            server.start()
            cleanup.callback(server.stop, None)
            return f"127.0.0.1:{port}"

        yield start


def add_methods(server, service, **handlers):
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])


@pytest.fixture
def stock_server(serve, shop):
    """grpcio's own reflection, which is v1alpha, beside a method that can be called."""

    def prepare(server):
        def ask(item, context):
            return shop["Quote"](item=item, price={"units": len(item.sku)})

        handler = grpc.unary_unary_rpc_method_handler(ask, shop["Item"].parse, dp.to_bytes)
        add_methods(server, "shop.Shop", Ask=handler)
        reflection.enable_server_reflection([*shop.services, V1ALPHA], server, shop.pool)

    return serve({}, prepare)


def aborting(code):
    return lambda requests, context: context.abort(code, "go\x1b[2J away")


def test_a_unary_call_with_the_loaded_types(stock_server):
    with grpc.insecure_channel(stock_server) as channel:
        schema = dp.load_grpc(channel)
        ask = schema.services["shop.Shop"].methods["Ask"]
        call = channel.unary_unary(ask.path, dp.to_bytes, ask.output.parse)
        quote = call(ask.input(sku="tea"), timeout=30)
    assert dp.to_dict(quote) == {"item": {"sku": "tea"}, "price": {"units": 3}}


def test_an_endless_timeout_is_no_limit(stock_server):
    assert "shop.Shop" in dp.load_grpc(stock_server, timeout=float("inf")).services


def test_every_listed_service_is_loaded(stock_server):
    schema = dp.load_grpc(stock_server)
    assert set(schema.services) == {"shop.Shop", "shop.Stock", V1ALPHA}
    assert schema.services["shop.Stock"].methods["Watch"].server_streaming
    assert schema["Quote"].fields["item"].options == {"mark": "x"}


def test_a_server_that_describes_its_reflection_service(serve):
    address = serve({}, lambda server: reflection.enable_server_reflection([V1ALPHA], server))
    assert list(dp.load_grpc(address).services) == [V1ALPHA]


def test_both_reflection_services_load_though_the_server_describes_neither(serve, reflector):
    reflector.services |= {V1: None, V1ALPHA: None}
    services = dp.load_grpc(serve({V1: reflector})).services
    for name in (V1, V1ALPHA):
        assert services[name].methods["ServerReflectionInfo"].input.name == f"{name}Request"


def test_v1_is_asked_first_and_in_one_call(serve, shop):
    new, old = Reflector(shop), Reflector(shop)
    schema = dp.load_grpc(serve({V1: new, V1ALPHA: old}))
    assert (len(new.calls), len(old.calls)) == (1, 0)
    assert schema.services["shop.Shop"].doc == "Sells things."


def test_v1alpha_is_asked_when_v1_is_unavailable(serve, reflector):
    address = serve({V1: aborting(grpc.StatusCode.UNAVAILABLE), V1ALPHA: reflector})
    assert "shop.Quote" in dp.load_grpc(address)


def test_symbols_add_types_that_no_service_leads_to(stock_server):
    assert "Detail" not in dp.load_grpc(stock_server)
    assert "Detail" in dp.load_grpc(stock_server, symbols="shop.Detail")
    with pytest.raises(dp.SchemaError, match=r"does not know shop\.Nothing"):
        dp.load_grpc(stock_server, symbols=["shop.Detail", "shop.Nothing"])


def test_standard_imports_that_the_server_lacks_are_filled_in(serve, reflector):
    reflector.files = {n: f for n, f in reflector.files.items() if not n.startswith("google/")}
    schema = dp.load_grpc(serve({V1: reflector}))
    assert schema["Quote"](price={"units": 2}).price.units == 2


def test_an_import_that_only_defines_options_may_be_lacking(serve, reflector):
    del reflector.files["marks.proto"]
    schema = dp.load_grpc(serve({V1: reflector}))
    assert schema["Quote"](item={"sku": "a"}).item.sku == "a"
    public = schema.pool.FindFileByName("shop.proto").public_dependencies
    assert [file.name for file in public] == ["item.proto"]


def test_a_needed_import_that_is_lacking_is_named(serve, reflector):
    del reflector.files["item.proto"]
    with pytest.raises(dp.SchemaError, match=r"does not send the import item\.proto"):
        dp.load_grpc(serve({V1: reflector}))


def resend_changed(reflector, resent):
    send = reflector.send

    def send_more(name):
        reflector.files[resent].options.java_package += "x"
        return send(name) + send(resent)

    reflector.send = send_more


def test_descriptor_proto_may_be_sent_again_and_differ(serve, reflector):
    resend_changed(reflector, DESCRIPTOR_PROTO)
    assert dp.load_grpc(serve({V1: reflector}))["Quote"].fields["item"].options == {"mark": "x"}


def test_two_different_files_of_one_name_are_refused(serve, reflector):
    resend_changed(reflector, "item.proto")
    with pytest.raises(dp.SchemaError, match=r'two different files named "item\.proto"'):
        dp.load_grpc(serve({V1: reflector}))


def test_a_service_without_a_descriptor_is_left_out_with_a_warning(serve, reflector):
    reflector.services["shop.Ghost"] = None
    with pytest.warns(UserWarning, match=r"shop\.Ghost") as caught:
        schema = dp.load_grpc(serve({V1: reflector}))
    assert set(schema.services) == {"shop.Shop", "shop.Stock"}
    assert caught[0].filename == __file__


def test_reload_asks_again_and_the_old_schema_stays(serve, reflector):
    old = dp.load_grpc(serve({V1: reflector}), metadata=iter([("x-team", "a")]))
    assert old.reload() == old
    reflector.files["item.proto"].message_type[0].field[0].name = "code"
    assert "code" in old.reload()["Item"].fields
    assert "sku" in old["Item"].fields
    assert [call["x-team"] for call in reflector.calls] == ["a"] * 3


def test_metadata_reaches_the_server_but_not_a_pickle(serve, reflector):
    schema = dp.load_grpc(serve({V1: reflector}), metadata={"Authorization": "Bearer hush"})
    assert reflector.calls[0]["authorization"] == "Bearer hush"
    pickled = pickle.dumps(schema)
    assert b"hush" not in pickled
    assert pickle.loads(pickled) == schema


@pytest.mark.parametrize("value", ["hush\n", 5])
def test_bad_metadata_is_refused_and_not_quoted(serve, reflector, value):
    with pytest.raises(dp.SchemaError, match="metadata is not valid") as caught:
        dp.load_grpc(serve({V1: reflector}), metadata={"authorization": value})
    assert "hush" not in str(caught.value)


def test_a_closed_channel(stock_server):
    with grpc.insecure_channel(stock_server) as channel:
        schema = dp.load_grpc(channel)
    with pytest.raises(dp.SchemaError, match="the channel is closed"):
        schema.reload()


def test_a_server_without_reflection(serve):
    address = serve({})
    with pytest.raises(dp.SchemaError, match="turn on server reflection") as caught:
        dp.load_grpc(address)
    assert caught.value.file == address


def test_a_refusal_is_reported_without_control_characters(serve, reflector):
    address = serve({V1: aborting(grpc.StatusCode.UNAUTHENTICATED), V1ALPHA: reflector})
    with pytest.raises(dp.SchemaError, match=r"UNAUTHENTICATED.*metadata") as caught:
        dp.load_grpc(address)
    assert "\x1b" not in str(caught.value)


def test_a_silent_server_meets_the_deadline(serve):
    def say_nothing(requests, context):
        ended = threading.Event()
        if context.add_callback(ended.set):
            ended.wait()
        yield from ()

    with pytest.raises(dp.SchemaError, match="larger timeout"):
        dp.load_grpc(serve({V1: say_nothing}), timeout=0.1)


def test_a_port_where_nothing_listens():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with pytest.raises(dp.SchemaError, match=r"UNAVAILABLE.*check the address"):
            dp.load_grpc(f"127.0.0.1:{held.getsockname()[1]}")


@pytest.mark.parametrize(
    ("responses", "said"),
    [
        ([], "ended the reflection call"),
        ([Response(error_response={"error_message": "no"})], "does not list its services: no"),
        ([Response(list_services_response={})], "describes no services"),
    ],
)
def test_answers_that_hold_no_schema(serve, responses, said):
    with pytest.raises(dp.SchemaError, match=said):
        dp.load_grpc(serve({V1: lambda requests, context: iter(responses)}))


@pytest.mark.parametrize("data", [b"\xff", b"", b"\x0a\x01a\x1a\x01\xff"])
def test_bytes_that_are_no_descriptor(serve, reflector, data):
    reflector.send = lambda name: [data]
    with pytest.raises(dp.SchemaError, match="not a file descriptor"):
        dp.load_grpc(serve({V1: reflector}))


def test_the_size_limit_holds_for_one_answer_and_for_all(serve, reflector):
    address = serve({V1: reflector})
    largest = max(file.ByteSize() for file in reflector.files.values())
    for limit in (100, largest + 100):
        with pytest.raises(dp.SchemaError, match="larger max_size"):
            dp.load_grpc(address, max_size=limit)


class Opened(Exception):
    """Raised in place of opening a channel."""


@pytest.fixture
def channel_for(monkeypatch):
    """The kind of channel that an address would get, and its options."""
    for kind in ("secure", "insecure"):

        def refuse(target, *arguments, kind=kind):
            raise Opened(kind, dict(arguments[-1]))

        monkeypatch.setattr(grpc, f"{kind}_channel", refuse)

    def find_out(address, **options):
        with pytest.raises(Opened) as caught:
            dp.load_grpc(address, **options)
        return caught.value.args

    return find_out


@pytest.mark.parametrize(
    "address",
    [
        "api.example:443",
        "192.0.2.1:50051",
        "[2001:db8::1]:1",
        "localhost.example:1",
        "127.0.0.1.example:1",
        "localhost:1@api.example",
        "dns://192.0.2.1/localhost:1",
        "ipv4:127.0.0.1:1,192.0.2.1:1",
        "unix:443",
    ],
)
def test_other_machines_get_tls(channel_for, address):
    assert channel_for(address)[0] == "secure"
    assert channel_for(address, insecure=True)[0] == "insecure"


@pytest.mark.parametrize(
    "address",
    ["localhost:1", "LOCALHOST", "127.8.0.1:1", "[::1]:1", "dns:///localhost:1", "unix:app.sock"],
)
def test_this_machine_gets_plain_text_and_no_proxy(channel_for, address):
    kind, options = channel_for(address)
    assert (kind, options["grpc.enable_http_proxy"]) == ("insecure", 0)


@pytest.mark.parametrize("target", [None, 50051, "", "https://api.example"])
def test_what_is_no_target(channel_for, target):
    with pytest.raises(dp.SchemaError, match="must be an address"):
        dp.load_grpc(target)


def test_the_missing_extra_is_named(channel_for, monkeypatch):
    monkeypatch.delitem(sys.modules, "dynproto.descriptors.reflection", raising=False)
    monkeypatch.setitem(sys.modules, "grpc_reflection.v1alpha", None)
    with pytest.raises(dp.Error, match=r"\[grpc\] extra"):
        dp.load_grpc("localhost:1")
