"""A model's text and a file's name stay text on a terminal, in a spreadsheet and in Markdown."""

import contextlib
import csv
import io
import json
import re
import shutil

import pytest

import gguf_file
import scripted_model
from pseudo_terminal import Terminal

TRAP = "\x1b]52;c;aGk=\x07\u009b2J"
SHOWN = "␛]52;c;aGk=␇\ufffd2J"
BENCH = ("-p", 1, "-n", 0, "-r", 1, "-t", 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return scripted_model.write(tmp_path_factory.mktemp("trap") / "m.gguf", ["a", TRAP, "z"])


def on_terminal(*args, cwd, status=0, env=None):
    """All that is shown, which has no control but those of weft's line of progress."""
    with contextlib.closing(Terminal(*args, cwd=cwd, env=env)) as terminal:
        assert terminal.wait() == status
    shown = re.sub(r"\r[^\r\n\x1b]*\x1b\[K", "", terminal.unread.decode()).replace("\r\n", "\n")
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]", shown), shown
    return shown


def test_a_terminal_gets_pictures_and_a_pipe_gets_the_bytes(weft, model, tmp_path):
    (tmp_path / "request").write_text(json.dumps([{"role": "user", "content": f"a{TRAP}z"}]))
    ids = weft("tokenize", "-m", model, "--ids", "-p", f"a{TRAP}z").stdout
    for args in (
        ("complete", "-m", model, "-p", "Hi"),
        ("template", "-m", model, "-f", "request", "--chat-template", "{{ messages[0].content }}"),
        ("tokenize", "-m", model, "--decode", "-p", ids),
    ):
        assert f"a{SHOWN}z" in on_terminal(*args, cwd=tmp_path)
        assert weft(*args, cwd=tmp_path).stdout == f"a{TRAP}z"


def test_a_control_of_one_byte(weft, model, tmp_path):
    ids = weft("tokenize", "-m", model, "--ids", "-p", r"\x9b").stdout
    assert on_terminal("tokenize", "-m", model, "--decode", "-p", ids, cwd=tmp_path) == "\ufffd\n"
    assert r"'\x9b'" in on_terminal("tokenize", "-m", model, "-p", r"\x9b", cwd=tmp_path)


def test_names_and_keys(tiny_gguf, tmp_path):
    file, name = gguf_file.read(tiny_gguf()), f"a{TRAP}.gguf"
    file.metadata["general.name"] = gguf_file.Value(gguf_file.STRING, TRAP)
    file.write(tmp_path / name)
    assert on_terminal("info", name, cwd=tmp_path).count(r"\x1b]52;c;aGk=\x07\xc2\x9b2J") == 2
    assert "a?]52;c;aGk=???2J.gguf?" in on_terminal("info", name + "\udc9b", cwd=tmp_path, status=1)
    for form in ("md", "csv", "json", "jsonl"):
        assert "]52;c" in on_terminal("bench", "-m", name, "-m", name, *BENCH, "-o", form, cwd=tmp_path)


def test_the_path_of_a_download(hub, tmp_path):
    hub.files = {"m.gguf": b"model"}
    env = hub.env | {"HF_HOME": tmp_path / TRAP}
    assert SHOWN in on_terminal("pull", hub.repo, cwd=tmp_path, env=env)


@pytest.mark.parametrize("name", ["=1+1.gguf", "+1.gguf", "-1.gguf", "@A1.gguf", '\t="a".gguf'])
def test_a_name_is_no_formula(weft, tiny_gguf, tmp_path, name):
    shutil.copy(tiny_gguf(), tmp_path / name)
    table = weft("bench", f"--model={name}", *BENCH, "-o", "csv", cwd=tmp_path).stdout
    [row] = csv.DictReader(io.StringIO(table))
    assert (row["model_filename"], row["model_type"]) == ("'" + name, "llama Q8_0")


def test_a_name_is_no_markdown(weft, tiny_gguf, tmp_path):
    name = "_a|<b>\n[c](d)*Q8_0.gguf"
    shutil.copy(tiny_gguf(), tmp_path / name)
    rows = weft("bench", "-m", name, "-m", name, *BENCH, cwd=tmp_path).stdout.splitlines()
    assert rows[2].startswith(r"| \_a\|\<b\> \[c\](d)\*Q8_0.gguf | llama Q8_0 ")


def test_a_chat_under_a_grammar_pipes_exact_bytes(weft, model, tmp_path):
    args = ("chat", "-m", model, "-p", "Hi", "--grammar", 'root ::= "a" [^z]+ "z"')
    assert weft(*args).stdout == f"a{TRAP}z\n"
    assert f"a{SHOWN}z" in on_terminal(*args, cwd=tmp_path)
