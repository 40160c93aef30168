"""What a request may ask for, and what clients may hold: at each limit, and one past it."""

import contextlib
import http.client
import json
import resource
import select

import pytest

import harness
import surface
import talker
from agent_model import says
from serving import Server, raw_request, read_all, wait_until

MODEL = harness.FIXTURES / "tiny-llama"
CHAT, COUNT, PLAIN, RESPONSES = (
    "/v1/chat/completions",
    "/v1/messages/count_tokens",
    "/v1/completions",
    "/v1/responses",
)
SHORT = {"prompt": "a", "max_tokens": 1}
HELLO = says("user", "a")
ASKING = {"messages": [HELLO], "max_tokens": 1}
MIB = 1 << 20


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its template shows one tool and the last few messages, so that any request fits."""
    template = tmp_path_factory.mktemp("limits") / "last.jinja"
    template.write_text(
        talker.TEMPLATE.replace("in tools", "in tools[:1]").replace("in messages", "in messages[-4:]")
    )
    with Server("-m", MODEL, "-c", 1024, "--chat-template-file", template, "--pooling", "mean") as running:
        yield running


def functions(n):
    return [{"type": "function", "name": f"f{i}"} for i in range(n)]


def chat_tools(n):
    return [{"type": "function", "function": function} for function in functions(n)]


def allowing(n):
    choice = {"type": "allowed_tools", "allowed_tools": {"tools": chat_tools(1) * n}}
    return ASKING | {"tools": chat_tools(1), "tool_choice": choice}


def responding(**fields):
    return {"input": "a", "max_output_tokens": 1, "store": False, **fields}


LIMITS = {
    "messages": ("/apply-template", 32768, lambda n: {"messages": [HELLO] * n}),
    "tools": (CHAT, 1024, lambda n: ASKING | {"tools": chat_tools(n)}),
    "tools, Anthropic's": (COUNT, 1024, lambda n: ASKING | {"tools": [{"name": f"f{i}"} for i in range(n)]}),
    "tools, of a response": (RESPONSES, 1024, lambda n: responding(tools=functions(n))),
    "tools[0].function.name": (CHAT, 256, lambda n: ASKING | {"tools": [{"function": {"name": "f" * n}}]}),
    "tool_choice.allowed_tools.tools": (CHAT, 1024, allowing),
    "tool_choice.tools": (
        RESPONSES,
        1024,
        lambda n: responding(
            tools=functions(1), tool_choice={"type": "allowed_tools", "tools": functions(1) * n}
        ),
    ),
    "input, of a response": (
        RESPONSES,
        32768,
        lambda n: responding(input=[{"type": "mcp_call"}] * (n - 1) + [HELLO]),
    ),
    "input": ("/v1/embeddings", 2048, lambda n: {"input": ["a"] * n, "dimensions": 1}),
    "stop": (PLAIN, 256, lambda n: SHORT | {"stop": ["ab"] * n}),
    "stop[0]": (PLAIN, 1024, lambda n: SHORT | {"stop": ["a" * n]}),
    "dry_sequence_breakers": (PLAIN, 256, lambda n: SHORT | {"dry_sequence_breakers": ["ab"] * n}),
    "logit_bias": (PLAIN, 262144, lambda n: SHORT | {"logit_bias": {"~" * n: 0}}),
    "n": (PLAIN, 128, lambda n: SHORT | {"n": n}),
    "prompt": (PLAIN, 128, lambda n: SHORT | {"prompt": ["a"] * n}),
    "top_logprobs": (CHAT, 100, lambda n: ASKING | {"logprobs": True, "top_logprobs": n}),
    "response_fields": ("/completion", 256, lambda n: SHORT | {"response_fields": ["content"] * n}),
}


def message(answer):
    return answer["error"]["message"]


@pytest.mark.parametrize("name", LIMITS)
def test_a_field_at_its_limit_and_past_it(server, name):
    path, limit, body = LIMITS[name]
    server.post(path, body(limit))
    refusal = message(server.post(path, body(limit + 1), 400))
    assert refusal.startswith(name.split(",")[0])
    assert str(limit) in refusal


def test_documents():
    with Server("-m", harness.FIXTURES / "encoders" / "bert-reranker") as server:
        # A list at the limit gets as far as its first item.
        for n, cause in ((10_000, "documents[0]: must be a string"), (10_001, "at most 10000 items")):
            assert cause in message(server.post("/v1/rerank", {"query": "a", "documents": [1] * n}, 400))


def test_the_values_of_a_body(server):
    def body(n):
        return b'{"x":[' + b"null," * (n - 3) + b"null]}"

    server.post("/detokenize", body(MIB))
    assert "more than 1048576 values" in message(server.post("/detokenize", body(MIB + 1), 413))


def test_headers(server):
    server.get("/health", headers={"X-Long": "a" * 65000})
    assert server.request("GET", "/health", headers={"X-Long": "a" * 65537}).status == 400


def test_a_reply_that_would_not_fit_is_refused(server):
    refusal = message(server.post("/tokenize", {"content": "~" * MIB, "with_pieces": True}, 413))
    assert refusal.startswith("content: the request and its reply would take more than 1024 MiB")


def unfinished(server, n_bytes):
    """A request that lacks only its last two bytes."""
    connection = server.connect()
    head = f"POST /detokenize HTTP/1.1\r\nHost: localhost\r\nContent-Length: {n_bytes + 2}\r\n\r\n"
    connection.sendall(head.encode().ljust(len(head) + n_bytes))
    return connection


def answer(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response, json.loads(response.read())


def test_large_bodies_share_128_mib_and_leave_room_for_small_ones(server):
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(unfinished(server, 26 * MIB)) for _ in range(5)]
        (refused,) = wait_until(lambda: select.select(connections, [], [], 0)[0])
        response, refusal = answer(refused)
        assert (response.status, response.headers["Retry-After"]) == (503, "5")
        assert "other large requests" in message(refusal)
        server.post(PLAIN, SHORT)
        # Few bytes, but many values.
        many = b"[" + b"0," * 600_000 + b"0]"
        assert "other large requests" in message(server.post("/detokenize", many, 503))
    wait_until(lambda: server.request("POST", "/detokenize", many).status == 400)


def test_a_request_that_drips_is_refused_and_its_neighbour_kept():
    with Server("-m", MODEL, "--timeout", 1) as server, server.connect() as slow, server.connect() as busy:
        slow.sendall(b"POST /completion HTTP/1.1\r\nX-Slow: ")

        def drip():
            slow.sendall(b"a")
            busy.sendall(raw_request("/health"))
            assert answer(busy)[0].status == 200
            return select.select([slow], [], [], 0.05)[0]

        wait_until(drip)
        response, refusal = answer(slow)
        assert (response.status, refusal["type"]) == (408, "error")
        assert "--timeout" in message(refusal)
        assert read_all(slow) == b""


def test_a_new_connection_takes_the_place_of_the_longest_idle():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < 2048:
        pytest.skip("needs 2,048 open files")
    with (
        Server("-m", MODEL, "-np", 1, "--max-queue", 1, "-c", 10**6) as server,
        contextlib.ExitStack() as stack,
    ):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        endless = SHORT | {"max_tokens": 10**6, "ignore_eos": True, "stream": True}
        working = stack.enter_context(server.send("POST", PLAIN, endless).getresponse())
        idle = [stack.enter_context(server.connect()) for _ in range(1025)]
        for connection in (idle[-1], idle[0]):  # all are accepted, and the first is the last to have asked
            connection.sendall(raw_request("/health"))
            assert answer(connection)[0].status == 200
        assert server.metrics()["llamacpp:requests_processing"] == 1
        assert idle[1].recv(1) == b""
        idle[2].sendall(raw_request("/health"))
        assert answer(idle[2])[0].status == 200
        assert working.readline().startswith(b"data: ")


def test_cache_ram_counts_the_draft_models_cache():
    def n_held(*flags):
        with Server("-m", MODEL, "-c", 16384, "--cache-ram", 1, *flags) as server:
            server.post(PLAIN, {"prompt": [[10 + i] * 127 for i in range(48)], "max_tokens": 1})
            return server.metrics()["llamacpp:kv_cache_tokens"]

    alone = n_held()
    assert 0 < alone < 48 * 128
    assert n_held("-md", MODEL) == pytest.approx(alone / 2, abs=64)


def test_each_recorded_route_answers(server):
    routes = [(path, method) for path, method in surface.recorded("routes") if method.isupper()]
    assert len(routes) > 20
    for path, method in routes:
        response = server.request(method, path.replace("*", "x"), {} if method == "POST" else None)
        assert response.status != 405
        assert "there is nothing at" not in response.text
