"""Rows of floats stand in for tokens, through the example program."""

import struct
import subprocess

import pytest

import gguf_file
import harness

EXAMPLE = harness.BINARY.parent / "tests" / "bin" / "example_embeddings_in"
pytestmark = pytest.mark.skipif(not EXAMPLE.exists(), reason="the example is built with the tests")


def example(model, rows, question):
    return subprocess.run([EXAMPLE, model, rows, question], capture_output=True, env=harness.environment())


def test_a_tokens_own_embedding_gives_that_tokens_answer(weft, tiny_gguf, tmp_path):
    path = tiny_gguf("tiny-llama", "F32")
    start, question = "The keeper of the light" * 8, " and then"
    ids = [
        int(word)
        for word in weft("tokenize", "-m", path, "-p", start, "--ids").stdout.strip("[]\n").split(",")
    ]
    assert len(ids) > 64
    table = gguf_file.read(path).tensors["token_embd.weight"]
    width, values = table.dims[0], table.values()
    rows = tmp_path / "rows.f32"
    rows.write_bytes(b"".join(struct.pack(f"{width}f", *values[i * width : (i + 1) * width]) for i in ids))
    expected = weft("complete", "-m", path, "-p", start + question, "-n", 32, "--temp", 0).stdout
    expected = expected.encode(errors="surrogateescape").decode(errors="replace")
    assert example(path, rows, question).stdout.decode(errors="replace") == expected
    rows.write_bytes(rows.read_bytes()[: 4 * width * 20])
    assert example(path, rows, question).stdout.decode(errors="replace") != expected


@pytest.mark.parametrize(
    ("row", "words"),
    [([1.0] * 63, b"whole rows"), ([1.0] * 63 + [float("nan")], b"NaN")],
    ids=["short", "nan"],
)
def test_bad_rows_are_refused(tiny_folder, tmp_path, row, words):
    rows = tmp_path / "rows.f32"
    rows.write_bytes(struct.pack(f"{len(row)}f", *row))
    result = example(tiny_folder("tiny-llama"), rows, "Why?")
    assert result.returncode == 1 and words in result.stderr
