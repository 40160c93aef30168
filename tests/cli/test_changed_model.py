"""A model's file that is replaced, overwritten or cut while weft uses it."""

import contextlib
import os
import pty
import shutil
import subprocess
import termios
from pathlib import Path

import pytest

import gguf_file
import harness
from serving import PATIENCE, Server, raw_request, wait_until

LARGEST_DETACHED = 8 << 20
REQUEST = {
    "prompt": list(range(5, 90)),
    "n_predict": 4,
    "temperature": 0,
    "n_probs": 2,
    "cache_prompt": False,
}


def overwrite(path):
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))


def cut(path):
    os.truncate(path, 0)


def replace(path):
    path.with_name("new").write_text("another")
    path.with_name("new").rename(path)


def answer(server):
    return server.post("/completion", REQUEST)["completion_probabilities"]


def write_with_table(path, tiny_gguf, name, n_bytes):
    """A model whose table has rows to spare."""
    model = gguf_file.read(tiny_gguf("tiny-gpt2", "F32"))
    table = model.tensors[name]
    table.dims = (table.dims[0], n_bytes // (4 * table.dims[0]))
    table.data = table.data.ljust(4 * table.dims[0] * table.dims[1], b"\0")
    model.write(path)
    return path


@pytest.mark.parametrize("name", ["tiny-llama", "tiny-llama-odd", "tiny-gpt2", "tiny-gemma4"])
def test_a_loaded_model_needs_no_file(name, tmp_path):
    folder = shutil.copytree(harness.FIXTURES / name, tmp_path / "model")
    with Server("-m", folder, "--chat-template", "chatml") as server:
        expected = answer(server)
        for change in (overwrite, cut):
            for path in folder.iterdir():
                change(path)
            assert answer(server) == expected
        server.post(
            "/v1/chat/completions", {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
        )
        server.get("/health")


def test_a_table_at_the_limit_needs_no_file(tiny_gguf, tmp_path):
    path = write_with_table(tmp_path / "m.gguf", tiny_gguf, "position_embd.weight", LARGEST_DETACHED)
    with Server("-m", path) as server:
        expected = answer(server)
        cut(path)
        assert answer(server) == expected


@pytest.fixture(params=["large table", "no repack"])
def reading(request, tiny_gguf, tmp_path):
    """The path and the flags of a model whose passes read its file."""
    is_large = request.param == "large table"
    path = tmp_path / "m.gguf"
    if is_large:
        return write_with_table(path, tiny_gguf, "position_embd.weight", LARGEST_DETACHED + 1024), ()
    return Path(shutil.copy(tiny_gguf("tiny-gpt2", "F32"), path)), ("--no-repack",)


def test_a_file_that_is_replaced_lives_on(reading, tiny_gguf):
    path, flags = reading
    with Server("-m", tiny_gguf("tiny-gpt2", "F32")) as server:
        expected = answer(server)
    with Server("-m", path, *flags) as server:
        path.chmod(0o400)
        replace(path)
        assert answer(server) == expected
        server.get("/health")


@pytest.mark.parametrize(("change", "words"), [(overwrite, "was changed"), (cut, "was cut short")])
def test_a_server_that_reads_a_changed_file_ends(reading, change, words, tmp_path):
    path, flags = reading
    server = Server("-m", path, *flags, "--cache-dir", tmp_path / "cache")
    with server.folder:
        connection = server.connect()
        change(path)
        with connection, contextlib.suppress(ConnectionError):  # it may have ended already
            connection.sendall(raw_request("/completion", REQUEST | {"cache_prompt": True}))
            assert connection.recv(12)[9:] in (b"500", b"503", b"")
        assert server.process.wait(PATIENCE) == 1
        assert f"'{path}' {words}" in server.log
    assert list((tmp_path / "cache").iterdir()) == []


def test_a_server_goes_on_while_the_bytes_are_the_same(reading):
    path, flags = reading
    with Server("-m", path, *flags, "--pooling", "mean") as server:
        expected = answer(server), server.post("/v1/embeddings", {"input": "tide"})
        for seconds in (1, 2):
            os.utime(path, (seconds, seconds))
            assert (answer(server), server.post("/v1/embeddings", {"input": "tide"})) == expected
            server.get("/health")
        same = path.read_bytes()
        with path.open("r+b") as file:
            file.write(same)
        assert answer(server) == expected[0]


def test_a_changed_draft_model_changes_no_answer(tiny_gguf, tmp_path):
    draft = Path(shutil.copy(tiny_gguf(), tmp_path / "draft.gguf"))
    with Server("-m", tiny_gguf(), "-md", draft, "--no-repack") as server:
        expected = answer(server)
        cut(draft)
        assert answer(server) == expected


def run_with_change(args, path, change):
    """The exit code and the messages of a run whose model changes at its first line of progress."""
    if not Path("/proc/self/maps").exists() or harness.EMULATOR:
        pytest.skip("needs /proc to see that weft waits")
    screen, terminal = pty.openpty()
    termios.tcflow(terminal, termios.TCOOFF)
    command = [*harness.COMMAND, *map(str, args), "-t", "1"]
    options = {"env": harness.environment(), "cwd": path.parent, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, stderr=terminal, **options) as process:
        state = Path(f"/proc/{process.pid}")

        def waits():
            assert process.poll() is None
            return str(path) in (state / "maps").read_text() and ") S " in (state / "stat").read_text()

        try:
            wait_until(waits)
            change(path)
        finally:
            termios.tcflow(terminal, termios.TCOON)
            os.close(terminal)
        messages = b""
        with contextlib.suppress(OSError):  # how a terminal ends
            while chunk := os.read(screen, 4096):
                messages += chunk
        os.close(screen)
        assert process.communicate()[0] == b""
    return process.returncode, messages.decode()


@pytest.mark.parametrize("change", [overwrite, cut])
@pytest.mark.parametrize(
    "args",
    [
        ("quantize", "m.gguf", "out", "Q8_0"),
        ("imatrix", "-m", "m.gguf", "-nr", "-f", harness.TEXT, "-c", 16, "-o", "out"),
        ("perplexity", "-m", "m.gguf", "-nr", "-f", harness.TEXT, "-c", 16, "--kl-divergence-base", "out"),
        ("complete", "-m", "m.gguf", "-nr", "-p", "1" * 100_000, "-c", 200_000, "-b", 1),
        ("bench", "-m", "m.gguf", "-nr"),
    ],
    ids=lambda args: args[0],
)
def test_a_command_stops_and_leaves_no_file(args, change, tiny_gguf, tmp_path):
    path = Path(shutil.copy(tiny_gguf("tiny-llama", "F32"), tmp_path / "m.gguf"))
    status, messages = run_with_change(args, path, change)
    assert status == 1 and "'m.gguf' was" in messages
    assert os.listdir(tmp_path) == ["m.gguf"]


@pytest.mark.parametrize(("change", "words"), [(overwrite, "' was changed"), (cut, " was cut short")])
def test_a_change_during_loading(change, words, tiny_gguf, tmp_path):
    """One thread packs 32 MiB between two reports. The cut raises SIGBUS in the rest."""
    model = gguf_file.read(tiny_gguf("tiny-llama", "F32"))
    weights = [tensor for name, tensor in model.tensors.items() if "ffn_" in name and "norm" not in name]
    size = model.metadata["llama.feed_forward_length"]
    factor = (33 << 20) // sum(len(tensor.data) for tensor in weights) + 1
    for tensor in weights:
        tensor.dims = tuple(n * factor if n == size.data else n for n in tensor.dims)
        tensor.data = bytes(len(tensor.data) * factor)
    size.data *= factor
    path = tmp_path / "m.gguf"
    model.write(path)
    status, messages = run_with_change(("complete", "-m", path, "-p", "The"), path, change)
    assert status == 1 and f"{path}{words}" in messages
