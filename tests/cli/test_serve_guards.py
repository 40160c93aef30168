"""What `weft serve` lets in, and its limits."""

import http.client
import json
import signal
import socket

import pytest

import harness
from serving import PATIENCE, Server, raw_request, read_all, wait_until

MODEL = harness.FIXTURES / "tiny-llama"
SHORT = {"prompt": "The sea", "max_tokens": 2}
ENDLESS = {"prompt": "The sea", "max_tokens": 10**6, "ignore_eos": True}
VAST = ("-c", 10**6)


@pytest.fixture(scope="module")
def server():
    allowed = ("--allow-origin", "https://app.example/,https://b.example", "--allow-host", "box.example")
    with Server("-m", MODEL, *allowed) as running:
        yield running


def message(answer):
    return answer["error"]["message"]


def test_keys_come_from_flags_files_and_the_environment(tmp_path):
    path = tmp_path / "keys"
    path.write_bytes(b"\xef\xbb\xbf# a comment\r\n file-1 \r\n\r\nfile#2")
    flags = ("--api-key", "flag-1, flag-2", "--api-key", "flag-3", "--api-key-file", path)
    with Server("-m", MODEL, *flags, env={"LLAMA_API_KEY": "env-1,env-2"}) as server:
        for key in ("flag-1", "flag-2", "flag-3", "file-1", "file#2", "env-1", "env-2"):
            server.get("/v1/models", headers={"Authorization": f"Bearer {key}"})
        server.post("/v1/completions", SHORT, headers={"x-api-key": "flag-1"})
        for key in ("", "flag", "flag-1flag-1", "flag-11", "# a comment", "env-1,env-2"):
            refusal = server.get("/v1/models", 401, headers={"Authorization": f"Bearer {key}"})
            assert refusal["error"]["code"] == "invalid_api_key"
        for path in ("/v1/completions", "/completions", "/v1/chat/completions", "/v1/embeddings"):
            assert "Authorization" in message(server.post(path, SHORT, 401))
        server.get("/metrics", 401)
        assert server.get("/health") == server.get("/v1/health") == {"status": "ok"}
        assert "flag" not in server.log


def test_a_missing_key_never_leaves_the_server_open(tmp_path):
    (tmp_path / "empty").write_text("\n# none yet\n")
    serve = ("serve", "-m", MODEL, "--port", 0)
    assert "holds no key" in harness.refusal(*serve, "--api-key-file", tmp_path / "empty")
    assert "absent" in harness.refusal(*serve, "--api-key-file", tmp_path / "absent")
    assert "--api-key is empty" in harness.run(*serve, "--api-key", "", status=2).stderr
    assert "LLAMA_API_KEY" in harness.run(*serve, env={"LLAMA_API_KEY": " , "}, status=2).stderr


@pytest.mark.parametrize(
    "origin",
    [
        "http://localhost:3000",
        "https://LOCALHOST",
        "http://127.0.0.1:1",
        "http://[::1]:5",
        "https://app.example",
    ],
)
def test_local_and_allowed_origins_get_cors_headers(server, origin):
    answer = server.request("POST", "/v1/completions", SHORT, {"Origin": origin})
    assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (200, origin)
    asked = {"Origin": origin, "Access-Control-Request-Headers": "authorization"}
    preflight = server.request("OPTIONS", "/v1/completions", headers=asked)
    assert (preflight.status, preflight.headers["Access-Control-Allow-Headers"]) == (204, "authorization")


@pytest.mark.parametrize(
    "origin",
    [
        "null",
        "https://other.example",
        "http://localhost.example",
        "http://127.0.0.1.example",
        "http://localhost:1@other.example",
        "https://app.example.org",
        "http://app.example",
        "http://192.0.2.1",
    ],
)
def test_other_origins_are_refused(server, origin):
    for method in ("POST", "OPTIONS"):
        answer = server.request(method, "/v1/completions", SHORT, {"Origin": origin})
        assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (403, None)
        assert "--allow-origin" in message(answer.json)


def test_host_names(server):
    for host in ("localhost:1", "127.0.0.1", "[::1]:8080", "a.localhost", "192.0.2.1:80", "BOX.example:8080"):
        server.get("/v1/models", headers={"Host": host})
        server.get("/v1/models", headers={"Host": host, "Origin": f"http://{host}"})  # the server's own page
    for host in ("other.example", "localhost.example", "127.0.0.1.example", "notlocalhost"):
        assert "--allow-host" in message(server.get("/v1/models", 403, headers={"Host": host}))


def test_paths_and_methods(server):
    assert "/v2/none" in message(server.get("/v2/none", 404))
    wrong = server.request("GET", "/v1/completions")
    assert (wrong.status, wrong.headers["Allow"]) == (405, "POST")
    assert server.get("/models") == server.get("/v1/models?x=1")
    with server.connect() as connection:
        connection.sendall(b"HEAD /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        assert read_all(connection).endswith(b"\r\n\r\n")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "no body"),
        (b'{"prompt": ', "not JSON"),
        (b'{"prompt": "\\', "not JSON"),
        (b'{"prompt": "\xff"}', "not JSON"),
        (b"[]", "must be a JSON object"),
        (b'{"x":' + b"[" * 128 + b"]" * 128 + b"}", "nested more than 128"),
        (b"[" * 100_000, "nested more than 128"),
    ],
    ids=range(7),
)
def test_bad_bodies(server, body, cause):
    assert cause in message(server.post("/v1/completions", body, 400))


def test_odd_bodies_are_read(server):
    def echo(text):
        body = b'\xef\xbb\xbf{"max_tokens": 0, "echo": true, "prompt": "' + text + b'"}'
        return server.post("/v1/completions", body)["choices"][0]["text"]

    assert (
        echo(rb"\ud83e\udd89 \ud83e \udd89\ud83e\ud83e\udd89 \\ud83e") == "🦉 \ufffd \ufffd\ufffd🦉 \\ud83e"
    )
    assert echo(b'\\"' + b"[" * 200) == '"' + "[" * 200


def test_integers_beyond_64_bits_are_read_as_reals(server):
    odd = [2**64 - 1, 2**63, -(2**63) - 1, 10**40, 0.12345678901234567, 1e300, -1]
    server.post("/v1/completions", SHORT | {"seed": 2**63 - 1, "unknown": odd})
    assert "not 1.84467e+19" in message(server.post("/v1/completions", SHORT | {"top_p": 2**64 - 1}, 400))


def test_a_body_may_have_32_mib(server):
    body = json.dumps(SHORT).encode().ljust((32 << 20) + 1)
    assert "33554432" in message(server.post("/v1/completions", body, 413))
    assert server.request("POST", "/v1/completions", body * 2).status == 413


def test_pipelined_requests_are_answered_in_order(server):
    first = raw_request("/v1/completions", SHORT | {"stream": True})
    with server.connect() as connection:
        connection.sendall(first + raw_request("/none") + raw_request("/health", Connection="close"))
        text = read_all(connection)
    assert 0 < text.index(b"[DONE]") < text.index(b"HTTP/1.1 404") < text.index(b'{"status":"ok"}')


def test_the_log_holds_no_prompt(server):
    server.post("/v1/completions", SHORT | {"prompt": "quince", "odd\nweft: field": 1})
    server.post("/v1/completions", SHORT | {"prompt": "quince", "odd\nweft: field": 1, "seed": "quince"}, 400)
    server.post("/v1/completions", b'{"prompt": quince}', 400)
    assert "quince" in message(server.post("/v1/completions", SHORT | {"reasoning_format": "quince"}, 400))
    assert "POST /v1/completions 400" in server.log
    assert "quince" not in server.log
    assert server.log.count("odd?weft: field") == 1


def test_a_prefix_and_no_page():
    with Server("-m", MODEL, "--api-prefix", "llm/", "--no-webui", "-a", "mine,other") as server:
        assert server.get("/llm/v1/models")["data"][0]["id"] == "mine"
        for path in ("/v1/models", "/llmv1/models"):
            assert "/llm/" in message(server.get(path, 404))
        server.get("/llm/", 404)
        moved = server.request("GET", "/llm")
        assert (moved.status, moved.headers["Location"]) == (302, "/llm/")


def test_a_taken_port_is_reported_before_the_model_loads(server):
    assert f"port {server.port}" in harness.refusal("serve", "-m", "absent.gguf", "--port", server.port)


def test_a_unix_socket(tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "weft.sock"
    with socket.socket(socket.AF_UNIX) as abandoned:
        abandoned.bind(str(path))
    with Server("-m", MODEL, "--host", path), socket.socket(socket.AF_UNIX) as connection:
        assert "in use" in harness.refusal("serve", "-m", MODEL, "--host", path)
        connection.connect(str(path))
        connection.sendall(raw_request("/v1/completions", SHORT, Connection="close"))
        assert b'"finish_reason":"length"' in read_all(connection)
    assert not path.exists()


def test_the_queue_idle_connections_and_waiting_streams():
    with Server("-m", MODEL, *VAST, "-np", 1, "--max-queue", 1, "--timeout", 1) as server:
        idle = server.connect()
        running = server.send("POST", "/v1/completions", ENDLESS)
        wait_until(lambda: server.metrics()["llamacpp:requests_processing"] == 1)
        waiting = server.send("POST", "/v1/completions", SHORT | {"stream": True}).getresponse()
        full = server.request("POST", "/v1/completions", SHORT)
        assert (full.status, int(full.headers["Retry-After"])) == (429, 5)
        assert "--max-queue" in message(full.json)
        assert waiting.readline() == b": waiting\n"
        assert idle.recv(1) == b""
        assert server.metrics()["llamacpp:requests_processing"] == 1  # waiting for a reply is not being idle
        running.close()
        assert waiting.read().endswith(b"data: [DONE]\n\n")


def test_a_client_that_does_not_read_is_dropped():
    long_name = "m" * 100_000  # each chunk repeats it
    with Server("-m", MODEL, *VAST, "-a", long_name) as server, server.connect() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        verbose = ENDLESS | {"stream": True}
        connection.sendall(raw_request("/v1/completions", verbose))
        wait_until(lambda: "/v1/completions 499" in server.log)
        assert server.metrics()["llamacpp:requests_processing"] == 0


@pytest.mark.threads
def test_sigterm_lets_streams_end_and_a_second_one_ends_them():
    with Server("-m", MODEL, *VAST) as server:
        kept = http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE)
        kept.request("GET", "/health")
        kept.getresponse().read()
        endless, bounded = (
            server.send("POST", "/v1/completions", ENDLESS | {"stream": True, "max_tokens": n}).getresponse()
            for n in (10**6, 1000)
        )
        server.process.send_signal(signal.SIGTERM)
        assert bounded.read().endswith(b"data: [DONE]\n\n")
        wait_until(lambda: "stopping" in server.log)
        with pytest.raises(ConnectionRefusedError):
            server.connect()
        kept.request("GET", "/health")
        assert kept.getresponse().status == 503
        server.process.send_signal(signal.SIGTERM)
        assert "shut down" in message(json.loads(endless.read().rsplit(b"data: ", 1)[1]))
        assert server.process.wait(PATIENCE) == 0
