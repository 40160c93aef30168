"""LongRoPE in the server. Models with one set of factors in both places say what each side must give."""

import json
import random

import pytest

from harness import FIXTURES, run
from serving import Server
from test_folders import Folder

MODEL = FIXTURES / "tiny-phi3"
N_SHORT = 128
PROMPT = random.Random(0).choices(range(10, 250), k=220)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    rope = json.loads((MODEL / "config.json").read_text())["rope_scaling"]
    changes = {
        "both": {},
        "short": {"long_factor": rope["short_factor"]},
        "long": {"short_factor": rope["long_factor"]},
    }
    settings = {"original_max_position_embeddings": N_SHORT, "sliding_window": None}
    return {
        name: Folder(MODEL.name, tmp_path_factory.mktemp(name), rope_scaling=rope | change, **settings).path
        for name, change in changes.items()
    }


def ask(server, prompt, n=1):
    body = {"prompt": prompt, "max_tokens": n, "temperature": 0, "logprobs": 5, "ignore_eos": True}
    answer = server.post("/v1/completions", body)
    return answer["choices"][0]["logprobs"]["top_logprobs"], answer["usage"]["prompt_tokens_details"][
        "cached_tokens"
    ]


@pytest.fixture(scope="module")
def right(models):
    with Server("-m", models["short"]) as short, Server("-m", models["long"]) as long:
        assert ask(short, PROMPT[:100])[0] != ask(long, PROMPT[:100])[0]
        return {n: ask(short if n <= N_SHORT else long, PROMPT[:n])[0] for n in (100, 128, 129, 200, 220)}


def test_a_prefix_is_reused_on_its_own_side_only(models, right):
    with Server("-m", models["both"]) as server:
        for n, n_cached in (100, 0), (200, 0), (128, 100), (129, 128), (220, 200), (100, 99):
            assert ask(server, PROMPT[:n]) == (right[n], n_cached)


def test_so_is_one_on_disk(models, right, tmp_path):
    for n, n_cached in (200, 0), (100, 0), (129, 128), (128, 64), (220, 192):
        with Server("-m", models["both"], "--cache-dir", tmp_path) as server:
            assert ask(server, PROMPT[:n]) == (right[n], n_cached)


def test_a_reply_that_crosses(models, right, tmp_path):
    body = {
        "prompt": PROMPT[:120],
        "n_predict": 80,
        "temperature": 0,
        "ignore_eos": True,
        "return_tokens": True,
    }
    with Server("-m", models["both"], "--cache-dir", tmp_path) as server:
        text = PROMPT[:120] + server.post("/completion", body)["tokens"]
    with (
        Server("-m", models["long"]) as long,
        Server("-m", models["both"], "--cache-dir", tmp_path) as server,
    ):
        assert (
            long.post("/completion", body | {"prompt": text[:129], "n_predict": 71})["tokens"] == text[129:]
        )
        assert ask(server, text) == (ask(long, text)[0], 192)
        assert ask(server, PROMPT[:100]) == (right[100], 64)


@pytest.mark.parametrize(("side", "n_words"), [("short", 10), ("long", 60)])
def test_an_embedding(models, side, n_words):
    flags = ("--pooling", "mean", "-b", 32, "-p", "zq xj " * n_words)
    got = {name: json.loads(run("embed", "-m", path, *flags).stdout)["data"] for name, path in models.items()}
    assert got["both"] == got[side] != got["long" if side == "short" else "short"]
