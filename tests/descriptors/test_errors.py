import gzip
import pickle

import pytest
from google.protobuf import descriptor_pb2

import dynproto as dp


def test_the_place_and_the_line(tmp_path):
    path = tmp_path / "bad.proto"
    path.write_text('syntax = "proto3";\nmessage M {\n\t/* é */ Nope n = 1;\n}\n')
    with pytest.raises(dp.SchemaError) as caught:
        dp.load(path)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.file, error.line, error.column) == (str(path), 3, 10)
    source, caret = str(error).splitlines()[1:]
    assert source[caret.index("^") :].startswith("Nope")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"message M { int32 n = 1; }", "no syntax line"),
        ('syntax = "proto3";'.encode("utf-16"), "UTF-16"),
        ('syntax\u00a0= "proto3";'.encode(), "U\\+00A0"),
        (b'syntax = "proto3"; import "gone.proto";', "include"),
        (b'syntax = "proto3"; import "../../etc/hosts";', "hosts"),
        (b'syntax = "proto3"; import "bad.proto";', "recursively imports"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b'edition = "2099";', "edition"),
    ],
)
def test_the_cause_is_named(tmp_path, content, said):
    (tmp_path / "bad.proto").write_bytes(content)
    with pytest.raises(dp.SchemaError, match=said):
        dp.load(tmp_path)


def test_a_crash_of_the_compiler_is_an_error():
    text = f"""syntax = "proto3"; import "google/protobuf/descriptor.proto";
        message R {{ R r = 1; }} extend google.protobuf.FileOptions {{ R r = 5000; }}
        option (r) = {{ {"r { " * 20_000}{"}" * 20_000} }};"""
    with pytest.raises(dp.SchemaError):
        dp.loads(text)


def test_what_the_runtime_refuses():
    fields = "".join(f"required int32 f{i} = {i};" for i in range(1, 71))
    with pytest.raises(dp.SchemaError, match="runtime refuses"):
        dp.loads(f'syntax = "proto2"; message M {{ {fields} }}')


@pytest.mark.parametrize("name", ["../up.proto", "/abs.proto", "a/./b.proto", ""])
def test_a_name_cannot_leave_the_scratch_folder(name):
    with pytest.raises(dp.SchemaError, match="relative path"):
        dp.loads({name: 'syntax = "proto3";'})


def file(name, *imports):
    return descriptor_pb2.FileDescriptorProto(name=name, dependency=imports)


@pytest.mark.parametrize(
    ("sources", "said"),
    [
        ([], "nothing to load"),
        ([b""], "neither"),
        ([b"\xff\xff"], "neither"),
        ([gzip.compress(b"\x0a" * 99, mtime=0)[:-9]], "cut short"),
        ([42], "no source"),
        (["no/such.proto"], "cannot be read"),
        (['syntax = "proto3"; message M {}'], "loads"),
        ([file("a", "b")], 'imports "b"'),
        ([file("a", "b"), file("b", "a")], "imports itself"),
    ],
)
def test_bad_sources(sources, said):
    with pytest.raises(dp.SchemaError, match=said):
        dp.load(*sources)


def test_an_empty_folder_and_an_unknown_bundle(tmp_path):
    with pytest.raises(dp.SchemaError, match=r"no \.proto files"):
        dp.load(tmp_path)
    with pytest.raises(dp.SchemaError, match="gradient, onnx, tensorflow"):
        dp.bundled("../tests")
