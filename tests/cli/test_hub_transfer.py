"""Downloads over a network that fails, beside other runs, and with a token."""

import fcntl
import random
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
from mock_hub import REPO, Hub, blob_id

DATA = random.Random(1).randbytes(300_000)
OID = blob_id("m.gguf", DATA)
ALWAYS = 200  # more faults than weft has tries


@pytest.fixture(autouse=True)
def partial(hub):
    """Offers DATA, and gives the path of its unfinished download."""
    hub.files = {"m.gguf": DATA}
    path = hub.cache / "models--owner--tiny/blobs" / f"{OID}.incomplete"
    path.parent.mkdir(parents=True)
    return path


def ranges(hub):
    return [request.range for request in hub.downloads()]


def failure(hub, **settings):
    """The message of a pull that must leave nothing under a final name."""
    message = hub.refusal(**settings)
    files = [path for path in hub.cache.glob("models--*/**/*") if not path.is_dir()]
    assert [path for path in files if path.suffix != ".incomplete"] == []
    return message


def cut_after(n_bytes):
    return lambda h: h.send_file(DATA, n_bytes)


def stall(handler):
    handler.send_file(DATA, 1000)
    handler.server.closing.wait()


@pytest.mark.parametrize(
    ("earlier", "asked"),
    [
        (DATA[:70_000], ["bytes=70000-"]),
        (DATA, []),
        (DATA + b"more", [None]),
        (b"not the start", ["bytes=13-", None]),
    ],
    ids=["part", "whole", "too long", "wrong"],
)
def test_an_earlier_download_resumes(hub, partial, earlier, asked):
    partial.write_bytes(earlier)
    assert hub.pull().read_bytes() == DATA
    assert ranges(hub) == asked
    assert not partial.exists()


@pytest.mark.parametrize(
    ("fault", "n_requests"),
    [
        (lambda h: h.reply(200, DATA), 1),
        (lambda h: h.reply(416), 2),
        (lambda h: h.reply(206, DATA[5:], {"Content-Range": "bytes 5-299999/300000"}), 2),
    ],
    ids=["ignored", "refused", "misplaced"],
)
def test_a_server_may_mishandle_ranges(hub, partial, fault, n_requests):
    partial.write_bytes(DATA[:1000])
    hub.file_faults = [fault]
    assert hub.pull().read_bytes() == DATA
    assert len(hub.downloads()) == n_requests


def test_cuts_are_survived_while_bytes_arrive(hub):
    hub.file_faults = [cut_after(50_000)] * ALWAYS
    assert hub.pull().read_bytes() == DATA
    assert ranges(hub) == [None, *(f"bytes={n}-" for n in range(50_000, 300_000, 50_000))]


def test_retries_end_and_keep_what_came(hub, partial):
    hub.file_faults = [lambda h: h.reply(200, DATA[:1000], {"Content-Length": len(DATA)})] * ALWAYS
    assert "m.gguf: the download was cut short" in failure(hub)
    assert len(hub.downloads()) == 5
    assert partial.read_bytes() == DATA[:1000]


def test_passing_failures_are_retried(hub):
    hub.api_faults = [lambda h: h.reply(503), lambda h: h.reply(200, b'{"sha', {"Content-Length": 50})]
    hub.file_faults = [lambda h: h.reply(429, b"slow down", {"Retry-After": 1})]
    start = time.monotonic()
    assert hub.pull().read_bytes() == DATA
    assert time.monotonic() - start > 1.7


def test_a_stall_times_out(hub):
    hub.file_faults = [stall]
    assert hub.pull(HF_HUB_DOWNLOAD_TIMEOUT=1).read_bytes() == DATA
    assert ranges(hub)[:2] == [None, "bytes=1000-"]


def test_a_silent_server_is_an_error(hub):
    hub.api_faults = [lambda h: hub.closing.wait()] * ALWAYS
    assert "timed out" in failure(hub, HF_HUB_DOWNLOAD_TIMEOUT=0.1)


@pytest.mark.parametrize(
    ("body", "words"),
    [(DATA[::-1], "corrupt"), (DATA + b"!", "more than the 300000")],
    ids=["changed", "longer"],
)
def test_wrong_bytes_are_refused(hub, body, words):
    hub.file_faults = [lambda h: h.reply(200, body)]
    assert words in failure(hub)
    assert hub.pull().read_bytes() == DATA


def test_small_files_have_a_checksum_too(hub):
    hub.files = {"config.json": b"{}", "model.safetensors": DATA}
    hub.file_faults = [lambda h: h.reply(200, b"[]")]
    assert "config.json: the download is corrupt" in failure(hub)


@pytest.mark.parametrize("stage", ["api_faults", "file_faults"])
@pytest.mark.parametrize(
    ("code", "headers", "words"),
    [
        (401, {}, "no such repo, or it is private"),
        (401, {"X-Error-Code": "GatedRepo"}, "gated"),
        (403, {"X-Error-Code": "GatedRepo"}, "gated"),
        (403, {}, "access denied"),
        (404, {}, "not found"),
        (429, {"Retry-After": 3600}, "too many requests"),
    ],
)
def test_a_refusal_is_explained_at_once(hub, stage, code, headers, words):
    setattr(hub, stage, [lambda h: h.reply(code, b"<html>", headers)])
    message = failure(hub)
    assert words in message and f"HTTP {code}" in message and REPO in message


def test_a_gated_repo_masks_its_checksums(hub):
    hub.overrides["m.gguf"] = {"lfs": {"oid": "*" * 64}}
    assert "gated" in failure(hub)


def test_something_other_than_a_hub(hub):
    hub.api_faults = [lambda h: h.reply(200, b"<html>Sign in to this network</html>")]
    assert "names no revision" in failure(hub)
    hub.api_faults = [lambda h: h.reply(302, b"", {"Location": h.path})] * ALWAYS
    assert "too many redirects" in failure(hub)
    assert "HF_ENDPOINT" in failure(hub, HF_ENDPOINT="nonsense")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        assert url in failure(hub, HF_ENDPOINT=url, HF_HUB_DOWNLOAD_TIMEOUT=1)


def test_a_redirect_cannot_read_a_local_file(hub, tmp_path):
    (tmp_path / "local").write_bytes(DATA)
    hub.file_faults = [lambda h: h.reply(302, b"", {"Location": f"file://{tmp_path}/local"})]
    assert "not https" in failure(hub)


def test_a_file_too_large_for_the_disk_is_not_begun(hub):
    hub.overrides["m.gguf"] = {"size": 2**62}
    assert "not enough disk space" in failure(hub)
    assert not hub.downloads()


def test_a_failed_write_can_be_resumed(hub, partial):
    limited = ("sh", "-c", 'ulimit -f 100 && exec "$@"', "sh")
    assert "File too large" in harness.refusal("pull", REPO, env=hub.env, prefix=limited)
    assert list(partial.parent.iterdir()) == [partial]
    n_kept = partial.stat().st_size
    assert hub.pull().read_bytes() == DATA
    assert ranges(hub) == [None, f"bytes={n_kept}-"]


def test_an_interrupt_ends_a_stalled_download(hub, partial):
    hub.file_faults = [stall]
    command = [*harness.COMMAND, "pull", REPO]
    with subprocess.Popen(command, env=harness.environment(hub.env), stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (partial.exists() and partial.stat().st_size):
            time.sleep(0.01)
        process.terminate()
        assert process.wait(20) == -signal.SIGTERM
    assert list(partial.parent.iterdir()) == [partial]


def test_runs_at_once_download_once(hub):
    def slowly(handler):
        time.sleep(1)
        handler.send_file(DATA)

    hub.file_faults = [slowly]
    with ThreadPoolExecutor(3) as runs:
        assert list(runs.map(lambda _: hub.pull().read_bytes(), range(3))) == [DATA] * 3
    assert len(hub.downloads()) == 1


def test_huggingface_hubs_lock_is_respected(hub, partial):
    path = hub.cache / ".locks/models--owner--tiny" / f"{OID}.lock"
    path.parent.mkdir(parents=True)
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)

        def finish():
            partial.with_suffix("").write_bytes(DATA)
            fcntl.flock(lock, fcntl.LOCK_UN)

        other = threading.Timer(1.5, finish)
        other.start()
        assert hub.pull().read_bytes() == DATA
        other.join()
    assert not hub.downloads()


def test_the_token_comes_from_the_variable_or_the_file(hub):
    hub.pull()
    (hub.cache.parent / "token").write_text("saved\nX-Stray: line\n")
    hub.pull()
    (hub.cache.parent / "token").write_text("saved\r\n", "utf-16")  # as PowerShell writes it
    hub.pull()
    assert hub.requests[-1].authorization == "Bearer saved"
    hub.pull(HF_TOKEN="given")
    seen = dict.fromkeys(request.authorization for request in hub.requests)
    assert list(seen) == [None, "Bearer saved", "Bearer given"]
    hub.api_faults = [lambda h: h.reply(401)]
    message = hub.refusal(HF_TOKEN="secret")
    assert "refused the token" in message and "secret" not in message


def test_the_token_stays_at_the_hub(hub, partial):
    partial.write_bytes(DATA[:1000])
    with Hub() as store:
        store.files = hub.files
        hub.file_faults = [
            lambda h: h.reply(307, b"moved", {"Location": h.path}),
            lambda h: h.reply(302, b"moved", {"Location": store.url + h.path}),
        ]
        assert hub.pull(HF_TOKEN="secret").read_bytes() == DATA
    assert {request.authorization for request in hub.requests} == {"Bearer secret"}
    assert [(request.authorization, request.range) for request in store.requests] == [(None, "bytes=1000-")]
