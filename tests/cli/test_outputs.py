"""What an output may replace: one rule for every command that writes a file."""

import os
import pty
import shutil
import stat
import subprocess
import termios
from pathlib import Path

import pytest

import gguf_file
import harness
from mock_hub import REPO
from serving import wait_until

MODEL = harness.FIXTURES / "tiny-llama"
ENCODER = harness.FIXTURES / "encoders" / "bert"
SCORING = ("-t", 1, "-f", harness.TEXT, "-c", 16, "--chunks", 1)
WRITERS = {
    "model": lambda out, model=MODEL: ("quantize", model, out, "F16", "-t", 1),
    "imatrix": lambda out, model=MODEL: ("imatrix", "-m", model, *SCORING, "-o", out),
    "base": lambda out, model=MODEL: ("perplexity", "-m", model, *SCORING, "--kl-divergence-base", out),
    "vectors": lambda out, model=ENCODER: ("embed", "-m", model, "-t", 1, "-p", "tide", "-o", out),
    "chat": lambda out, model=MODEL: ("chat", "-m", model, "--chat-template", "chatml", "-sys", "Be brief."),
}
kinds = pytest.mark.parametrize("kind", WRITERS)


def write(kind, out, *model, **options):
    return harness.run(*WRITERS[kind](out, *model), stdin=f"/save {out}\n" * (kind == "chat"), **options)


def refusal(kind, out, *model, **options):
    return write(kind, out, *model, status=1 if kind == "chat" else 2, **options).stderr


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A file of each kind that weft writes, and of others."""
    folder = tmp_path_factory.mktemp("samples")
    for kind in WRITERS:
        write(kind, folder / kind)
    model = gguf_file.read(folder / "model")
    model.write_split(folder / "part", 2)
    for name, content in {
        "text": b"The tide turns.\n",
        "ids": b"1 2 3\n",
        "figures": b"[[1.5, 2.25]]",
        "request": b'{"messages": [{"role": "user", "content": "Hi"}], "tools": []}',
        "list": b'[{"name": "tide"}]',
        "integers": b"\x93NUMPY\1\0v\0{'descr': '<i8', 'fortran_order': False, 'shape': (0,), }",
        "adapter": (folder / "model")
        .read_bytes()
        .replace(b"\5" + bytes(7) + b"model", b"\5" + bytes(7) + b"other", 1),
        "cut": (folder / "model").read_bytes()[:100],
    }.items():
        (folder / name).write_bytes(content)
    return folder


@kinds
def test_no_file_of_another_kind_is_replaced(kind, samples):
    before = contents(samples)
    for path in before.keys() - {samples / kind}:
        assert "would replace" in refusal(kind, path), path
    assert contents(samples) == before


@kinds
def test_nor_is_a_file_of_the_model(kind, samples, tmp_path):
    folder = Path(shutil.copytree(ENCODER if kind == "vectors" else MODEL, tmp_path / "folder"))
    (tmp_path / "link").symlink_to(folder / "config.json")
    parts = gguf_file.read(samples / "model").write_split(tmp_path / "m", 2)
    (tmp_path / "twin").hardlink_to(parts[0])
    before = contents(tmp_path)
    for path in (tmp_path / "link", *contents(folder)):
        assert "would replace" in refusal(kind, path, folder)
    for path in (*parts, tmp_path / "twin"):
        assert "would replace" in refusal(kind, path, parts[0])
    assert contents(tmp_path) == before


def test_nor_an_input_of_the_same_kind(samples, tmp_path):
    shutil.copy(samples / "model", tmp_path)
    shutil.copy(samples / "vectors", tmp_path)
    (tmp_path / "link").symlink_to("model")
    (tmp_path / "twin").hardlink_to(tmp_path / "model")
    before = contents(tmp_path)
    for out, model in (("./model", "model"), ("link", "model"), ("model", "link"), ("twin", "model")):
        assert "would replace the input" in refusal("model", out, model, cwd=tmp_path)
    embed = ("embed", "-m", ENCODER, "--truncate", "-o", "vectors")
    assert "the input" in harness.run(*embed, "-f", "vectors", cwd=tmp_path, status=2).stderr
    redirect = ("sh", "-c", '"$@" < vectors', "sh")
    assert "the input" in harness.run(*embed, "--stdin", prefix=redirect, cwd=tmp_path, status=2).stderr
    assert contents(tmp_path) == before


def test_nor_a_download(hub, samples):
    hub.files = {"m.gguf": (samples / "model").read_bytes()}
    path = hub.pull()
    assert "Hugging Face cache" in refusal("model", path)
    hub.files = {file.name: file.read_bytes() for file in MODEL.iterdir()}
    assert "the input" in refusal("model", hub.pull(":F32"), f"{REPO}:F32", env=hub.env)


def test_nor_a_file_whose_name_weft_chose(weft, tiny_gguf, tmp_path):
    shutil.copy(tiny_gguf("tiny-llama", "F16"), tmp_path / "a.gguf")
    shutil.copy(tiny_gguf("tiny-gpt2", "F16"), tmp_path / "b.gguf")
    weft("quantize", tmp_path / "a.gguf", "Q8_0")
    weft("imatrix", "-m", "a.gguf", *SCORING, cwd=tmp_path)
    before = contents(tmp_path)
    assert "ggml-model-Q8_0.gguf' exists" in weft("quantize", tmp_path / "b.gguf", "Q8_0", status=2).stderr
    assert "imatrix.gguf' exists" in weft("imatrix", "-m", "b.gguf", *SCORING, cwd=tmp_path, status=2).stderr
    assert contents(tmp_path) == before


def test_a_base_file_survives_a_forgotten_flag(samples):
    before = (samples / "base").read_bytes()
    assert "add --kl-divergence" in refusal("base", samples / "base", harness.FIXTURES / "tiny-qwen3")
    assert (samples / "base").read_bytes() == before


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if kind != "chat"])
def test_a_refusal_comes_before_any_download(kind, hub, samples, tmp_path):
    refusal(kind, samples / "text", REPO, env=hub.env)
    assert "cannot write" in write(kind, tmp_path / "absent" / "out", REPO, env=hub.env, status=1).stderr
    assert not hub.requests


@kinds
@pytest.mark.parametrize("has_twin", [False, True])
def test_what_is_replaced_keeps_its_mode_and_its_links(kind, has_twin, samples, tmp_path):
    expected, file, link = (samples / kind).read_bytes(), tmp_path / "sub" / "file", tmp_path / "link"
    file.parent.mkdir()
    file.write_bytes(b"" if kind == "base" else expected + b"\n" * 32)
    file.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(file, 1234, 5678)
    link.symlink_to("sub/step")
    file.with_name("step").symlink_to("file")
    if has_twin:
        file.with_name("twin").hardlink_to(file)
    before = file.stat()
    write(kind, link)
    after = file.stat()
    assert (stat.S_IMODE(after.st_mode), after.st_uid, after.st_gid) == (0o640, before.st_uid, before.st_gid)
    assert link.is_symlink() and after.st_nlink == 1 + has_twin
    assert list(contents(tmp_path).values()) == [expected] * (3 + has_twin)


def test_a_link_to_nothing_yet_gets_its_file(samples, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "file")
    write("vectors", tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "file").read_bytes() == (samples / "vectors").read_bytes()


@pytest.mark.parametrize("form", ["json", "json+", "array", "raw", "npy"])
def test_embeddings_replace_embeddings_in_any_format(form, tmp_path):
    for norm in (2, 0, -1, 2):
        harness.run(
            *WRITERS["vectors"](tmp_path / "out"), "--embd-output-format", form, "--embd-normalize", norm
        )


@kinds
def test_only_a_regular_file_that_may_be_written_is(kind, samples, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "locked").touch(0o444)
    causes = {"pipe": "not a regular file", ".": "a folder", "locked": "read-only", "loop": "links"}
    for name, cause in causes.items():
        assert cause in write(kind, name, cwd=tmp_path, status=1).stderr
    assert (tmp_path / "pipe").is_fifo() and contents(tmp_path) == {tmp_path / "locked": b""}


def test_a_chat_that_an_editor_saved_is_still_one(samples, tmp_path):
    (tmp_path / "chat").write_text((samples / "chat").read_text(), "utf-16", newline="\r\n")
    write("chat", tmp_path / "chat")
    assert (tmp_path / "chat").read_bytes() == (samples / "chat").read_bytes()


def test_a_file_that_appears_during_the_work_is_not_replaced(samples, tmp_path):
    screen, terminal = pty.openpty()
    termios.tcflow(terminal, termios.TCOOFF)  # holds weft at its first line of progress
    command = [*harness.COMMAND, *map(str, WRITERS["model"]("out"))]
    with subprocess.Popen(command, env=harness.environment(), cwd=tmp_path, stderr=terminal) as process:
        try:
            wait_until(lambda: os.listdir(tmp_path))
            (tmp_path / "out").write_text("mine")
        finally:
            termios.tcflow(terminal, termios.TCOON)
    assert process.returncode == 1 and b"kept as 'out.0.partial'" in os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert contents(tmp_path) == {
        tmp_path / "out": b"mine",
        tmp_path / "out.0.partial": (samples / "model").read_bytes(),
    }
