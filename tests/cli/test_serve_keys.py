"""No key learns anything of another's requests, and a request without one takes nothing."""

import contextlib
import json
import random

import pytest

import harness
from serving import Server, raw_request, read_all, wait_until

MODEL = harness.FIXTURES / "tiny-llama"
PATH = "/v1/completions"
PROMPT = random.Random(1).choices(range(10, 250), k=200)
ENDLESS = {"prompt": [30], "ignore_eos": True, "max_tokens": 10**6}


def bearer(key):
    return {"headers": {"Authorization": f"Bearer {key}"}}


def n_cached(server, key, **fields):
    usage = server.post(PATH, {"prompt": PROMPT, "max_tokens": 1} | fields, **bearer(key))["usage"]
    return usage["prompt_tokens_details"]["cached_tokens"]


def test_prompts_belong_to_a_key_and_a_salt_in_memory_and_on_disk(tmp_path):
    flags = ("-m", MODEL, "-c", 4096, "--cache-dir", tmp_path)
    with Server(*flags, "--api-key", "a,b") as server:
        assert [n_cached(server, key) for key in "aab"] == [0, 199, 0]
        assert [n_cached(server, "a", cache_salt=salt) for salt in "xyx"] == [0, 0, 199]
    with Server(*flags, "--api-key", "c,a") as server:
        assert [n_cached(server, key) for key in "ca"] == [0, 192]
        assert [n_cached(server, "a", cache_salt=salt) for salt in "zy"] == [0, 192]
        assert n_cached(server, "c", cache_salt="x") == 0
    with Server(*flags) as server:
        assert n_cached(server, "a") == 0


def test_a_running_prompt_is_not_shared_with_another_key():
    with (
        Server("-m", MODEL, "-c", 10**6, "--api-key", "a,b") as server,
        contextlib.closing(server.send("POST", PATH, ENDLESS | {"prompt": PROMPT}, **bearer("a"))),
    ):
        wait_until(lambda: server.metrics(**bearer("a"))["llamacpp:tokens_predicted_total"])
        assert [n_cached(server, key) for key in "ba"] == [0, 199]


@pytest.mark.parametrize(("flags", "fields"), [((), {"cache_prompt": False}), (("--no-cache-prompt",), {})])
def test_a_prompt_that_is_not_to_be_cached_leaves_nothing(flags, fields, tmp_path):
    with Server("-m", MODEL, "-c", 4096, "--cache-dir", tmp_path, *flags) as server:
        assert n_cached(server, "", **fields) == 0
        wait_until(lambda: server.metrics()["llamacpp:kv_cache_tokens"] == 0)
        assert list(tmp_path.iterdir()) == []
        assert [n_cached(server, "", cache_prompt=True) for _ in range(2)] == [0, 199]


def test_counters_show_only_a_keys_own_work():
    def view(key):
        return server.metrics(**bearer(key)), server.get("/slots", **bearer(key))

    with Server("-m", MODEL, "-c", 10**6, "-np", 1, "--api-key", "a,b", "--metrics-key", "m") as server:
        n_cached(server, "b")
        before = view("b")
        assert before[0]["llamacpp:prompt_tokens_total"] == 200
        running = [server.send("POST", PATH, ENDLESS, **bearer("a")) for _ in range(2)]
        wait_until(lambda: view("a")[0]["llamacpp:requests_deferred"] == 1)
        wait_until(lambda: view("a")[0]["llamacpp:tokens_predicted_total"])
        assert view("b") == before
        assert [(slot["is_processing"], slot["id_task"]) for slot in view("a")[1]] == [(True, 0)]

        totals = server.metrics(**bearer("m"))
        assert (totals["llamacpp:prompt_tokens_total"], totals["llamacpp:requests_processing"]) == (201, 1)
        server.get("/slots", 403, **bearer("m"))
        server.post(PATH, ENDLESS, 403, **bearer("m"))
        for connection in running:
            connection.close()


def head(path, n_bytes, *lines):
    opening = [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {n_bytes}"]
    return "\r\n".join([*opening, *lines, "", ""]).encode()


@pytest.fixture(scope="module")
def keyed():
    with Server("-m", MODEL, "--api-key", "right") as running:
        yield running


@pytest.mark.parametrize(
    ("path", "lines", "status"),
    [
        (PATH, [], 401),
        (PATH, ["Authorization: Bearer wrong", "Expect: 100-continue"], 401),
        (PATH, ["Origin: http://localhost:3000"], 401),
        (PATH, ["Authorization: Bearer right", "Origin: https://example.org"], 403),
        ("/v1/messages", ["x-api-key: wrong"], 401),
        ("/health", [], 401),
        ("/nowhere", [], 401),
    ],
)
def test_a_refusal_comes_at_the_headers(keyed, path, lines, status):
    with keyed.connect() as connection:
        for byte in head(path, 16_000_000, *lines):
            connection.sendall(bytes([byte]))
        headers, body = read_all(connection).decode().split("\r\n\r\n")
    assert headers.startswith(f"HTTP/1.1 {status} ")
    assert ("Allow-Origin: http://localhost:3000" in headers) == ("Origin: http://localhost:3000" in lines)
    error = json.loads(body)["error"]
    assert ("Origin" if status == 403 else "key") in error["message"]
    assert ("code" in error) == (path != "/v1/messages")


def test_unfinished_uploads_without_a_key_keep_nobody_out(keyed):
    with contextlib.ExitStack() as stack:
        for _ in range(9):
            stack.enter_context(keyed.connect()).sendall(head(PATH, 16_000_001) + bytes(16_000_000))
        keyed.post(PATH, {"prompt": [30], "max_tokens": 1, "user": "x" * 4_000_000}, **bearer("right"))


def test_each_request_of_a_connection_needs_its_key(keyed):
    allowed = raw_request(
        PATH, {"prompt": [30], "max_tokens": 1, "user": "x" * 50_000}, Authorization="right"
    )
    with keyed.connect() as connection:
        connection.sendall(allowed + raw_request("/health") + allowed + head(PATH, 10**7) + bytes(10**6))
        replies = read_all(connection).split(b"HTTP/1.1 ")[1:]
    assert [reply[:3] for reply in replies] == [b"200", b"200", b"200", b"401"]


def test_a_key_file_as_people_type_it(tmp_path):
    path = tmp_path / "keys"
    path.write_text("aa # alice\nbb\t#bob\ncc\u00a0\n\u200bdd\u00a0# dora\n  # nobody\nZWU=\n")
    with Server("-m", MODEL, "--api-key-file", path, "--api-key", "ff\u00a0,gg") as server:
        for key in ("aa", "bb", "cc", "dd", "ZWU=", "ff", "gg"):
            server.get("/v1/models", **bearer(key))
        for key in ("alice", "aa # alice", "#", "nobody"):
            server.get("/v1/models", 401, **bearer(key))


@pytest.mark.parametrize(
    "line",
    ["s3,cc", "s3;", "s3 alice", "alice: s3", '"s3"', "\u201cs3\u201d", "LLAMA_API_KEY=s3", "s\u00a03"],
)
def test_a_doubtful_line_of_a_key_file_is_refused_by_its_number(line, tmp_path):
    (tmp_path / "keys").write_text(f"# keys\naa\n{line}\n")
    result = harness.run("serve", "-m", MODEL, "--port", 0, "--api-key-file", "keys", cwd=tmp_path, status=2)
    assert "line 3 of 'keys'" in result.stderr and "s3" not in result.stderr


@pytest.mark.parametrize("name", ["WEFT_API_KEY", "LLAMA_API_KEY"])
@pytest.mark.parametrize("value", ["", " ", "\u00a0"])
def test_an_empty_variable_starts_no_open_server(name, value):
    assert name in harness.run("serve", "-m", MODEL, "--port", 0, env={name: value}, status=2).stderr
