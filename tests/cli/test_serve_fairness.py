"""Short work ends soon beside long work, and no load keeps a request out that there is room for."""

import contextlib
import http.client
import json
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
from serving import Server, wait_until

MODEL = harness.FIXTURES / "tiny-llama"
PATH = "/v1/completions"
BATCH = 512
ENDLESS = {"prompt": [30], "ignore_eos": True, "max_tokens": 10**6}


def metric(server, name):
    return server.metrics()[f"llamacpp:{name}"]


def chunks(connection):
    lines = iter(connection.getresponse().readline, b"")
    return (json.loads(line[6:]) for line in lines if line.startswith(b"data: {"))


def progress(connection):
    return [
        chunk["prompt_progress"]["processed"] for chunk in chunks(connection) if "prompt_progress" in chunk
    ]


def send(server, prompt, **fields):
    body = {"prompt": prompt, "max_tokens": 1, "stream": True, "return_progress": True} | fields
    return contextlib.closing(server.send("POST", PATH, body))


@pytest.mark.threads
@pytest.mark.parametrize("n_context", [10**6, 201_000], ids=["room for all", "room for one long"])
def test_a_short_request_is_answered_in_its_first_batch_beside_long_prompts(n_context):
    with Server("-m", MODEL, "-c", n_context) as server, send(server, [31] * 200_000):
        wait_until(lambda: metric(server, "n_decode_total"))
        with send(server, [32] * 200_000):
            wait_until(lambda: metric(server, "requests_deferred") == 1)
            with send(server, [33] * 300) as short:
                assert progress(short) == [0, 300]
            assert metric(server, "prompt_tokens_total") < 200_000


def test_the_oldest_prompt_keeps_a_quarter_of_each_batch():
    with Server("-m", MODEL, "-c", 10**6) as server, send(server, [31] * 200_000):
        wait_until(lambda: metric(server, "n_decode_total"))
        with send(server, [33] * 1000) as shorter:
            assert progress(shorter) == [0, 384, 768, 1000]
        with send(server, [33] * 1000 + [34] * 5) as next_turn:
            assert progress(next_turn) == [1000, 1005]


def test_a_long_prompt_alone_has_whole_batches():
    with Server("-m", MODEL, "-c", 4096) as server, send(server, [31] * 2000) as alone:
        assert progress(alone) == [0, BATCH, 2 * BATCH, 3 * BATCH, 2000]


def test_a_request_that_was_overtaken_gets_its_room():
    """It fits only in an empty cache, which the endless request behind it would never leave."""
    n_context = 200_000
    with Server("-m", MODEL, "-c", n_context) as server:
        first = server.send("POST", PATH, ENDLESS)
        wait_until(lambda: metric(server, "tokens_predicted_total"))
        with send(server, [31] * (n_context - 10)) as large:
            wait_until(lambda: metric(server, "requests_deferred") == 1)
            with contextlib.closing(server.send("POST", PATH, ENDLESS | {"prompt": [32]})):
                wait_until(lambda: metric(server, "requests_processing") == 2)
                first.close()
                assert next(chunk for chunk in chunks(large) if "prompt_progress" in chunk)
                assert server.metrics()["llamacpp:tokens_predicted_total"] < n_context / 2
                wait_until(lambda: server.metrics()["weft:preemptions_total"] == 1)


@pytest.mark.threads
def test_streams_and_short_inputs_go_on_during_a_long_embedding():
    short = {"input": "The tide is in."}
    with Server("-m", MODEL, "-c", 200_000, "--pooling", "mean") as server:
        alone = server.post("/v1/embeddings", short), server.post("/v1/embeddings", {"input": [31] * 700})
        with contextlib.closing(server.send("POST", "/v1/embeddings", {"input": [31] * 199_000})) as long:
            wait_until(lambda: metric(server, "kv_cache_tokens") >= 199_000)
            usage = server.post(PATH, ENDLESS | {"prompt": [30] * 2000, "max_tokens": 5})["usage"]
            assert usage["completion_tokens"] == 5
            assert server.post("/v1/embeddings", short) == alone[0]
            assert server.post("/v1/embeddings", {"input": [31] * 700}) == alone[1]
            long.sock.setblocking(False)
            with pytest.raises(BlockingIOError):
                long.sock.recv(1)
        wait_until(lambda: metric(server, "kv_cache_tokens") < 199_000)


@pytest.mark.parametrize("stream", [True, False])
def test_many_replies_with_log_probabilities_all_end(stream):
    """Together they have more than a million, each of which takes about 1 kB as JSON."""
    if harness.is_sanitized():
        pytest.skip("too slow under a sanitizer")
    body = ENDLESS | {"max_tokens": 700, "logprobs": 100, "stream": stream, "seed": 1}

    def n_scored(_):
        text = server.request("POST", PATH, body).text
        assert '"error"' not in text[-400:] and '"length"' in text
        return text.count('"token_logprobs"')

    with Server("-m", MODEL, "-c", 16 * 1024) as server, ThreadPoolExecutor(16) as clients:
        assert len(set(clients.map(n_scored, range(16)))) == 1


def test_idle_connections_past_the_limit_on_files_keep_nobody_out():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    with Server("-m", MODEL, preexec_fn=limit_files) as server, contextlib.ExitStack() as stack:
        for _ in range(400):
            stack.enter_context(server.connect())
        health = stack.enter_context(
            contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, 20))
        )
        health.request("GET", "/health")
        assert health.getresponse().status == 200
        server.post(PATH, {"prompt": [30], "max_tokens": 1})
        assert "ulimit -n" in server.log
