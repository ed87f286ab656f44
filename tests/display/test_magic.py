import sys

import pytest
from IPython.core.completer import provisionalcompleter
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

CELL = 'syntax = "proto3";\nmessage Point {\n  int32 x = 1;\n}\n'


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    # IPython puts its own module in the place of __main__.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell()
    shell.run_line_magic("load_ext", "dynproto")
    return shell


def test_a_cell_becomes_a_named_schema(shell):
    assert shell.run_cell_magic("proto", "geometry", CELL) is shell.user_ns["geometry"]
    assert shell.ev('geometry["Point"](x=1).x') == 1
    assert shell.run_cell_magic("proto", "", CELL) is shell.user_ns["schema"]


def test_running_it_again(shell):
    old = shell.run_cell_magic("proto", "", CELL)["Point"](x=1)
    assert shell.run_cell_magic("proto", "", CELL)["Point"](x=1) == old
    edited = shell.run_cell_magic("proto", "", CELL.replace("}", "int32 y = 2; }"))
    assert edited["Point"](y=2).y == 2 and old.x == 1


def test_an_error_counts_lines_as_the_cell_does_and_keeps_the_old_schema(shell):
    old = shell.run_cell_magic("proto", "", CELL)
    with pytest.raises(UsageError, match=r'schema\.proto:4:3: "int33" is not defined'):
        shell.run_cell_magic("proto", "", CELL.replace("int32", "int33"))
    assert shell.user_ns["schema"] is old


def test_include(shell, tmp_path):
    folder = tmp_path / "my protos"
    folder.mkdir()
    (folder / "point.proto").write_text(CELL)
    cell = 'syntax = "proto3"; import "point.proto"; message Line { Point start = 1; }'
    assert "Point" in shell.run_cell_magic("proto", f'lines --include "{folder}"', cell)


@pytest.mark.parametrize("line", ["a b", "1x", "class", "a --include", "--what", '"open'])
def test_a_bad_line_says_what_to_write(shell, line):
    with pytest.raises(UsageError, match=r"%%proto \[name\]"):
        shell.run_cell_magic("proto", line, CELL)


def test_ipython_finds_both_forms_and_completes_names(shell):
    schema = shell.run_cell_magic("proto", "", CELL)
    forms, _ = shell.display_formatter.format(schema["Point"](x=1))
    assert forms["text/plain"] == "Point {x: 1}" and "<div" in forms["text/html"]
    shell.Completer.use_jedi = False
    with provisionalcompleter():
        assert "Point" in [each.text for each in shell.Completer.completions('schema["Po', 10)]
