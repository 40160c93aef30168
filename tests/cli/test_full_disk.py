"""Commands that write files, when the disk is full or the standard streams are closed."""

import os
import resource
import subprocess

import pytest

import harness
from mock_hub import REPO
from serving import Server, wait_until

MODEL = harness.FIXTURES / "tiny-llama"
SCORING = ("-m", MODEL, "-t", 1, "-f", harness.TEXT, "-c", 16, "--chunks", 1)
WRITERS = [
    ("quantize", MODEL, "out", "Q8_0", "-t", 1),
    ("imatrix", *SCORING, "-o", "out"),
    ("perplexity", *SCORING, "--kl-divergence-base", "out"),
    ("embed", "-m", harness.FIXTURES / "encoders" / "bert", "-t", 1, "-p", "tide", "-o", "out"),
]
writers = pytest.mark.parametrize("args", WRITERS, ids=lambda args: args[0])


def run(args, folder, env=None, stdout=subprocess.PIPE, **options):
    command = [*harness.COMMAND, *map(str, args)]
    options |= {"stdout": stdout, "stderr": subprocess.PIPE, "env": harness.environment(env)}
    return subprocess.run(command, cwd=folder, timeout=300, **options)


def room_for(n_bytes):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, n_bytes))


@writers
def test_a_full_disk_keeps_the_earlier_file(args, tmp_path):
    harness.run(*args, cwd=tmp_path)
    size = (tmp_path / "out").stat().st_size
    earlier = b"" if args[0] == "perplexity" else (tmp_path / "out").read_bytes() + b"\n"
    (tmp_path / "out").write_bytes(earlier)
    for n_bytes in (0, size - 1):
        result = run(args, tmp_path, preexec_fn=room_for(n_bytes))
        assert result.returncode == 1 and b"out: cannot write: File too large" in result.stderr
        assert os.listdir(tmp_path) == ["out"]
        assert (tmp_path / "out").read_bytes() == earlier


@writers
def test_no_output_lands_in_a_file(args, tmp_path):
    harness.run(*args, cwd=tmp_path)
    expected = (tmp_path / "out").read_bytes()
    (tmp_path / "out").unlink()
    result = run(args, tmp_path, preexec_fn=lambda: os.closerange(0, 3))
    assert result.returncode == (args[0] == "perplexity")  # which also has a result to print
    assert (tmp_path / "out").read_bytes() == expected


def test_a_link_like_dev_stdout_is_not_replaced(tmp_path):
    (tmp_path / "out").symlink_to("/dev/fd/1")
    with (tmp_path / "result").open("w") as stdout:
        result = run(WRITERS[0], tmp_path, stdout=stdout)
    assert result.returncode == 1 and b"standard stream" in result.stderr
    assert (tmp_path / "out").is_symlink()


def test_an_update_that_cannot_be_recorded_keeps_the_old_model(hub, tmp_path):
    hub.files = {"m.gguf": b"old"}
    old = hub.pull()
    hub.files = {"m.gguf": b"new"}
    result = run(("pull", REPO), tmp_path, env=hub.env, preexec_fn=room_for(10))
    assert result.returncode == 1 and b"files.json': File too large" in result.stderr
    assert hub.pull(HF_HUB_OFFLINE=1) == old
    assert not list(hub.cache.rglob("draft-*"))


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs prlimit")
def test_the_server_outlives_its_log():
    with Server("-m", MODEL) as server:
        before = server.log
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        for _ in range(2):
            server.post("/completion", {"prompt": "The", "n_predict": 1})
        assert server.log == before
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
        server.get("/absent", status=404)
        wait_until(lambda: "/absent" in server.log)
