"""Several models under one cap on memory, and on one set of threads."""

import contextlib
import math
import os
import random
import re
import select
import shutil
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import harness
import synth_model
from gguf_file import Q8_0, Tensor
from serving import Server, raw_request, wait_until

CAP_MIB = 112
NAMES = "abcde"
FLAGS = ("-t", 2, "-c", 1024, "-b", 64)
ENDLESS = {"prompt": [5], "ignore_eos": True, "stream": True, "n_predict": -1}


def write_model(path, seed):
    """27 MiB of random weights."""
    rng = random.Random(seed)
    shape = synth_model.Shape("llama", 7, 512, 2048, 8, 1, 64, 300, tied=True)
    model, table = synth_model.layout("test", shape, "f16")
    blocks = [struct.pack("<e", 0.0005) + rng.randbytes(32) for _ in range(251)]  # a prime, so rows differ
    for name, dims, _, _ in table:
        n_blocks = math.prod(dims) // 32
        rng.shuffle(blocks)
        data = (b"".join(blocks) * (n_blocks // len(blocks) + 1))[: 34 * n_blocks]
        model.tensors[name] = Tensor.of(dims, [1] * dims[0]) if len(dims) == 1 else Tensor(dims, Q8_0, data)
    model.write(path)
    return path


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("five")
    yield {name: write_model(folder / f"{name}.gguf", name) for name in NAMES}
    shutil.rmtree(folder)


def serve(paths, *flags):
    return Server(*FLAGS, *flags, *(word for path in paths for word in ("-m", path)))


def request(name, seed):
    return {"model": name, "prompt": [5, 6, 7 + seed], "max_tokens": 3, "seed": seed, "logprobs": 2}


def loaded(server):
    return "".join(m["id"] for m in server.get("/models")["data"] if m["status"]["value"] == "loaded")


@contextlib.contextmanager
def streaming(server, name):
    with server.connect() as connection:
        connection.sendall(raw_request("/completion", ENDLESS | {"model": name}))
        assert b" 200 " in connection.recv(1 << 16)
        yield connection


def test_32_clients_share_five_models_under_a_cap_that_fits_two(paths, tmp_path):
    expected = {}
    for name, path in paths.items():
        with serve([path]) as alone:
            for seed in range(2):
                expected[name, seed] = alone.post("/v1/completions", request(name, seed))["choices"]
    assert len(set(map(str, expected.values()))) == len(expected)
    damaged = tmp_path / "damaged.gguf"
    damaged.write_bytes(paths["a"].read_bytes()[: 1 << 20])

    def client(number):
        rng = random.Random(number)
        for _ in range(4):
            name, seed = rng.choice([*NAMES, "damaged"]), rng.randrange(2)
            reply = server.post("/v1/completions", request(name, seed), 500 if name == "damaged" else 200)
            if name == "damaged":
                assert "damaged.gguf" in reply["error"]["message"]
            else:
                assert reply["choices"] == expected[name, seed]

    with serve([*paths.values(), damaged], "--models-memory", CAP_MIB) as server:
        with ThreadPoolExecutor(32) as clients:
            list(clients.map(client, range(32)))
        assert server.log.count("another model needs its place") >= 3
        for name in "abc":
            server.post("/v1/completions", request(name, 0))
        server.post("/v1/completions", request("damaged", 0), 500)
        assert loaded(server) == "bc", "two fit, and the damaged one displaces neither"
        if sys.platform != "linux" or harness.is_sanitized() or harness.EMULATOR:
            pytest.skip("the answers are right, but this process's peak of memory is not weft's own")
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        assert 54 << 10 < int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) <= CAP_MIB << 10


def test_a_model_that_cannot_fit_says_so(paths):
    with serve(paths.values(), "--models-memory", 50) as server:
        message = server.post("/v1/completions", request("a", 0), 503)["error"]["message"]
        assert "needs" in message and "--models-memory" in message


def test_the_default_context_leaves_memory_for_other_models(paths):
    with Server("-m", paths["a"], "-m", paths["b"], "--models-memory", 256) as server:
        server.post("/v1/completions", request("a", 0))
        first = server.get("/v1/models/a")["meta"]
        assert 4096 <= first["n_ctx"] < first["n_ctx_train"]
        server.post("/models/unload", {"model": "a"})
        for name in "ba":
            server.post("/v1/completions", request(name, 0))
        assert loaded(server) == "ab" and server.get("/v1/models/a")["meta"] == first


def test_a_model_stays_under_its_request_and_later_ones_cannot_keep_it(paths):
    with serve(paths.values(), "--models-max", 1, "-c", 30000) as server, contextlib.ExitStack() as streams:
        stream = streams.enter_context(streaming(server, "a"))
        waiting = server.send("POST", "/v1/completions", request("b", 0))
        # Each stream for `a` outlasts the one before, so `b` gets in only if one of them is held back.
        for _ in range(50):
            later = streams.enter_context(server.connect())
            later.sendall(raw_request("/completion", ENDLESS | {"model": "a"}))
            select.select([later], [], [], 0.5)
            assert loaded(server) == "a" and stream.recv(1 << 16)
            stream.close()
            stream = later
            assert b" 200 " in stream.recv(1 << 16)
            if "serving b:" in server.log:
                break
        assert re.findall(r"serving (\w):", server.log) == ["a", "b", "a"]
        assert waiting.getresponse().status == 200


def test_a_stream_goes_on_beside_loads_and_other_models(paths):
    with serve(paths.values(), "--models-max", 2, "-c", 30000) as server, streaming(server, "a"):
        for name in "bcde":
            server.post("/v1/completions", request(name, 0))
        assert loaded(server) == "ae"
        counter = 'llamacpp:tokens_predicted_total{model="a"}'
        n_tokens = server.metrics()[counter]
        wait_until(lambda: server.metrics()[counter] > n_tokens)


def test_a_file_that_is_cut_under_a_pass_costs_only_its_requests(paths, tmp_path):
    doomed = shutil.copy(paths["a"], tmp_path / "doomed.gguf")
    with serve([doomed, paths["b"]], "--no-repack", "-c", 30000) as server:
        expected = server.post("/v1/completions", request("b", 0))["choices"]
        long = server.send("POST", "/v1/completions", request("doomed", 0) | {"prompt": [5] * 20000})
        wait_until(lambda: server.metrics().get('llamacpp:n_decode_total{model="doomed"}', 0) > 1)
        time.sleep(0.005)  # into a pass, where the cut raises SIGBUS
        os.truncate(doomed, 4096)
        response = long.getresponse()
        assert response.status == 500 and b"cut short" in response.read()
        assert server.post("/v1/completions", request("b", 0))["choices"] == expected
