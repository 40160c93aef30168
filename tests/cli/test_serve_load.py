"""A request's answer does not depend on other requests or on the cache."""

import contextlib
import random
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import harness
import scripted_model
from serving import Server, parse_events, raw_request, read_all, wait_until

DENSE, WINDOW, RECURRENT = (harness.FIXTURES / f"tiny-{name}" for name in ("llama", "gemma3", "qwen35"))
ALONE = ("--cache-ram", 0, "--spec-type", "none")
PATH = "/v1/completions"
SPAN = 64


def random_tokens(rng, n):
    return [rng.randrange(10, 250) for _ in range(n)]


def mixed_requests(n):
    rng = random.Random(n)
    stems = [random_tokens(rng, 150) for _ in range(3)]
    kinds: list[dict[str, object]] = [
        {"temperature": 0},
        {"temperature": 0.9, "repeat_penalty": 1.2},
        {"temperature": 1.5, "n": 3, "stop": ["e"]},
        {"temperature": 0, "echo": True},
        {"temperature": 1, "ignore_eos": False, "grammar": 'root ::= ([a-f]+ " " [0-9]){40}'},
    ]
    return [
        {
            "prompt": rng.choice(stems)[: rng.randrange(150)] + random_tokens(rng, rng.randrange(1, 20)),
            "max_tokens": rng.randrange(1, 50),
            "seed": rng.randrange(1000),
            "logprobs": 2,
            "ignore_eos": True,
        }
        | rng.choice(kinds)
        for _ in range(n)
    ]


def outcome(choices):
    """Each choice's text, finish, tokens and log-probabilities, from whole choices or from chunks."""
    joined: dict[int, dict[str, list[object]]] = {}
    for choice in choices:
        columns = joined.setdefault(choice["index"], {})
        finish = [choice["finish_reason"]] if choice["finish_reason"] else []
        for name, values in ({"text": choice["text"], "finish": finish} | (choice["logprobs"] or {})).items():
            columns.setdefault(name, []).extend(values)
    return joined


def complete(server, body):
    return outcome(server.post(PATH, body)["choices"])


def streamed(events):
    assert events[-1][1] == "[DONE]"
    return outcome(choice for _, chunk in events[:-1] for choice in chunk["choices"])


def walk_away(server, rng, body):
    with contextlib.closing(server.send("POST", PATH, body | {"stream": rng.random() < 0.7})) as connection:
        connection.sock.settimeout(0.02)
        with contextlib.suppress(TimeoutError):
            for _ in range(rng.randrange(4)):
                connection.sock.recv(500)


@pytest.mark.threads
@pytest.mark.parametrize(("name", "n"), [("llama", 200), ("gemma3", 16), ("qwen35", 16)])
def test_each_answer_under_load_is_the_one_given_alone(name, n):
    model = harness.FIXTURES / f"tiny-{name}"
    requests = mixed_requests(n)
    with Server("-m", model, "-c", 320, "-np", 1, *ALONE) as server:
        expected = [complete(server, body) for body in requests]
        assert server.metrics()["llamacpp:prompt_tokens_cached_total"] == 0

    def client(index):
        rng = random.Random(index)
        if rng.random() < 0.3:
            walk_away(server, rng, rng.choice(requests))
        assert server.get("/health") == {"status": "ok"}
        body = requests[index]
        return streamed(server.events(PATH, body)) if rng.random() < 0.5 else complete(server, body)

    with Server("-m", model, "-c", 448, "-b", 48, "-t", 2) as server, ThreadPoolExecutor(16) as clients:
        for answer, alone in zip(clients.map(client, range(n)), expected, strict=True):
            assert answer == alone
        metrics = server.metrics()
        assert metrics["llamacpp:prompt_tokens_cached_total"] > 0
        assert metrics["llamacpp:n_busy_slots_per_decode"] > 1.2

        streams = [server.send("POST", PATH, body | {"stream": True}).getresponse() for body in requests[:16]]
        server.process.send_signal(signal.SIGTERM)
        assert [streamed(list(parse_events(s.read().decode()))) for s in streams] == expected[:16]
        assert server.process.wait(30) == 0


@pytest.mark.parametrize("model", [DENSE, WINDOW, RECURRENT], ids=lambda path: path.name)
def test_requests_that_each_need_the_whole_cache_take_turns(model):
    body = {"prompt": [20, 21, 22], "ignore_eos": True, "max_tokens": 999, "seed": 1, "n": 3, "logprobs": 1}
    answers = []
    for flags in (("-np", 1, *ALONE), ()):
        with Server("-m", model, "-c", 4 * SPAN, *flags) as server:
            answers.append(complete(server, body))
            assert (server.metrics()["weft:preemptions_total"] > 0) == (not flags)
    assert answers[0] == answers[1]
    assert [len(choice["tokens"]) for choice in answers[0].values()] == [4 * SPAN - 2] * 3


@pytest.mark.parametrize("model", [DENSE, WINDOW, RECURRENT], ids=lambda path: path.name)
def test_a_chat_evaluates_only_its_changed_tail(model, tmp_path):
    (tmp_path / "template").write_text(scripted_model.CHATML)
    opening = [{"role": "user", "content": harness.TEXT.read_text()[:400] * 4}]

    def ask(messages, **more):
        body = {"messages": messages, "max_tokens": 8, "temperature": 0, "logprobs": True, "top_logprobs": 3}
        answer = server.post("/v1/chat/completions", body | more)
        return answer["choices"], answer["usage"]["prompt_tokens"], answer["usage"]["prompt_tokens_details"]

    with Server("-m", model, "-c", 4096, "--chat-template-file", tmp_path / "template") as server:
        _, n_opening, details = ask(opening)
        assert n_opening >= 600 and details["cached_tokens"] == 0
        for turn in ("And then?", "Why so?"):
            messages = [*opening, {"role": "assistant", "content": "Yes."}, {"role": "user", "content": turn}]
            warm, _, details = ask(messages)
            assert details["cached_tokens"] > n_opening - (2 if model == DENSE else SPAN + 2)
            cold, _, details = ask(messages, cache_prompt=False)
            assert (warm, details["cached_tokens"]) == (cold, 0)


def test_the_oldest_prompt_is_evicted_first_and_from_its_end():
    rng = random.Random(0)
    a, b, c = (random_tokens(rng, n * SPAN) for n in (3, 3, 2))

    def n_cached(prompt):
        usage = server.post(PATH, {"prompt": prompt, "max_tokens": 1})["usage"]
        return usage["prompt_tokens_details"]["cached_tokens"]

    with Server("-m", DENSE, "-c", 7 * SPAN) as server:
        assert [n_cached(prompt) for prompt in (a, b, c, a)] == [0, 0, 0, 2 * SPAN]
        assert n_cached(b) == 2 * SPAN


def test_choices_share_their_prompt():
    with Server("-m", DENSE, "-c", 6 * SPAN) as server:
        server.post(PATH, {"prompt": [30] * 130, "n": 2, "max_tokens": 20, "ignore_eos": True})
        metrics = server.metrics()
        assert metrics["llamacpp:prompt_tokens_total"] == 131
        assert metrics["llamacpp:n_busy_slots_per_decode"] > 1


@pytest.mark.threads
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("moment", ["generating", "reading", "queued"])
def test_a_dropped_client_stops_its_work(moment, stream):
    def metric(name):
        return server.metrics()[f"llamacpp:{name}"]

    endless = {
        "prompt": [30] * (200_000 if moment == "reading" else 3),
        "ignore_eos": True,
        "max_tokens": 10**6,
    }
    with Server("-m", DENSE, "-c", 10**6, "-np", 1, "-b", 64) as server:
        connection = server.send("POST", PATH, endless | {"stream": stream})
        wait_until(lambda: metric("n_decode_total") > 3)
        if moment == "queued":
            second = server.send("POST", PATH, endless | {"stream": stream})
            wait_until(lambda: metric("requests_deferred") == 1)
            second.close()
            wait_until(lambda: metric("requests_deferred") == 0)
        connection.close()
        server.get("/health")  # the loop has now seen the close
        n_batches = metric("n_decode_total")
        server.post(PATH, {"prompt": [31], "max_tokens": 1})
        assert metric("n_decode_total") <= n_batches + 2


def test_a_long_prompt_goes_in_slices_beside_a_stream():
    with Server("-m", DENSE, "-c", 10**6, "--spec-type", "none") as server:
        running = server.send("POST", PATH, {"prompt": [30], "ignore_eos": True, "max_tokens": 10**6})
        wait_until(lambda: server.metrics()["llamacpp:tokens_predicted_total"])
        events = server.events(PATH, {"prompt": [31] * 600, "max_tokens": 1, "return_progress": True})
        running.close()
    done = [chunk["prompt_progress"]["processed"] for _, chunk in events[:-1] if "prompt_progress" in chunk]
    assert done == [0, 128, 256, 384, 512, 600]


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
def test_memory_and_files_stay_level():
    if harness.is_sanitized():
        pytest.skip("a sanitizer holds freed memory back, and reports leaks itself")

    def send(index):
        """Some are refused, some dropped, and each has an unknown field of its own."""
        body = {"prompt": [10 + index % 97, 10 + index % 89], "max_tokens": 1, "stream": index % 2 == 0}
        connection = server.connect()
        connection.sendall(
            raw_request(PATH, body | {"n": index % 7 and 1, f"f{index}": 1}, Connection="close")
        )
        return connection

    def after(indexes):
        for first in indexes[::10]:
            for index, connection in [(index, send(index)) for index in range(first, first + 10)]:
                with connection:
                    assert index == first or read_all(connection)[9:12] == (b"200" if index % 7 else b"400")
        wait_until(lambda: server.log.count("POST") == indexes.stop)
        wait_until(lambda: len(list((process / "fd").iterdir())) == n_files)
        return int(re.findall(r"RssAnon:\s*(\d+) kB", (process / "status").read_text())[0])

    # Each of glibc's arenas keeps its own peak, which would blur a small leak.
    with Server("-m", DENSE, env={"MALLOC_ARENA_MAX": 1}) as server:
        process = Path(f"/proc/{server.process.pid}")
        n_files = len(list((process / "fd").iterdir()))
        early = after(range(1000))
        assert after(range(1000, 10_000)) < early + 1024
