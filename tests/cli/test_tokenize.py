"""weft tokenize --decode."""

import pytest

import harness

TEXT = "  The sea, caf\u00e9\r\n\U0001f989 "


@pytest.mark.parametrize("name", harness.MODELS)
@pytest.mark.parametrize("flags", [(), ("--no-bos",)])
def test_decoding_gives_the_text_back(weft, tiny_folder, name, flags):
    command = ("tokenize", "-m", tiny_folder(name), "--stdin", *flags)
    text = "x" + TEXT  # with Metaspace, a first space is the one that tokenizing adds
    ids = weft(*command, "--ids", stdin=text).stdout
    assert weft(*command, "--decode", stdin=ids).stdout == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ids_may_come_from_any_editor(weft, tiny_folder, tmp_path, encoding):
    command = ("tokenize", "-m", tiny_folder("tiny-gpt2"))
    ids = weft(*command, "--ids", "-p", TEXT).stdout
    (tmp_path / "ids.json").write_bytes(ids.replace(" ", "\r\n").encode(encoding))
    assert weft(*command, "--decode", "-f", tmp_path / "ids.json").stdout == TEXT
    assert weft(*command, "--decode", "-p", "[]").stdout == ""


@pytest.mark.parametrize(
    ("ids", "words"),
    [
        ("1 2", "JSON array"),
        ("7", "JSON array"),
        ("[1, 2.5]", "item 2"),
        ("[4294967297]", "item 1"),
        ("[1, -1]", "id -1 is outside"),
        ("[100000]", "id 100000 is outside"),
    ],
)
def test_bad_ids_are_refused(tiny_folder, ids, words):
    result = harness.run("tokenize", "-m", tiny_folder(), "--decode", "-p", ids, status=None)
    assert result.returncode != 0
    assert result.stdout == ""
    assert words in result.stderr
