"""The side files of draft heads in a repository: which is fetched, when, and what if that fails."""

import pytest

import harness
from mock_hub import REPO, Handler
from serving import Server
from test_side_heads import ASSISTANT, DFLASH, EAGLE3, FIXED, complete, n_accepted, path, requests

MODEL, HEAD = "m-Q8_0.gguf", "eagle3-m-Q8_0.gguf"
ALL_KINDS = ["m-Q8_0", "dflash-m-Q8_0", "eagle3-m-Q8_0", "mtp-m-BF16", "dspark-m-Q8_0"]


def offer(hub, files):
    hub.files = {name: path(fixture).read_bytes() for name, fixture in files.items()}


def fetched(hub):
    return [request.file for request in hub.downloads()]


def run(hub, *flags, model=REPO, **options):
    return complete(model, *FIXED, *flags, env=hub.env, **options)


@pytest.mark.parametrize(
    ("names", "flags", "head"),
    [
        (ALL_KINDS, (), "mtp-m-BF16"),
        (ALL_KINDS, ("--spec-type", "draft-dflash"), "dflash-m-Q8_0"),
        (ALL_KINDS, ("--spec-type", "none"), None),
        (["m-Q8_0", "dspark-m-Q8_0"], (), None),
        (["m-Q4_K_M", "mtp-m-BF16", "mtp-m-Q4_0", "mtp-m-Q4_K_M", "mtp-m-Q8_0"], (), "mtp-m-Q4_K_M"),
        (["m-Q5_K_M", "mtp-m-BF16", "mtp-m-Q4_0", "mtp-m-Q8_0"], (), "mtp-m-Q4_0"),
        (["m-9B-Q4_K_M", "mtp-m-4B-Q4_K_M", "mtp-m-9B-Q8_0"], (), "mtp-m-9B-Q8_0"),
        (["m-UD-Q4_K_XL", "MTP/m-BF16", "MTP/m-Q8_0"], (), "MTP/m-Q8_0"),
    ],
)
def test_pull_brings_the_nearest_head(hub, names, flags, head):
    hub.files = {f"{name}.gguf": name.encode() for name in names}
    assert harness.run("pull", REPO, *flags, env=hub.env).stdout.endswith(f"/{names[0]}.gguf\n")
    assert fetched(hub) == [f"{name}.gguf" for name in (names[0], head) if name]


def test_a_head_comes_with_its_model_and_drafts_from_the_cache(hub):
    offer(hub, {MODEL: "qwen3", HEAD: EAGLE3})
    first = run(hub)
    assert fetched(hub) == [MODEL, HEAD]
    hub.requests.clear()
    assert n_accepted(first) == n_accepted(run(hub)) == n_accepted(run(hub, "--offline")) > 5
    plain = run(hub, "--spec-type", "ngram-simple")
    assert (plain.stdout, n_accepted(plain), hub.requests) == (first.stdout, 0, [])

    with Server(*FIXED, env=hub.env) as server:
        assert [model["id"] for model in server.get("/v1/models")["data"]] == [f"{REPO}:Q8_0"]
        reply = server.post("/completion", next(requests()) | {"model": f"{REPO}:Q8_0"})
        assert reply["timings"]["draft_n_accepted"] > 30

    assert f"{REPO}:eagle3-m-Q8_0" in harness.run("list", env=hub.env).stdout
    harness.run("rm", f"{REPO}:eagle3-m-Q8_0", env=hub.env)
    assert (n_accepted(run(hub)), hub.requests) == (0, [])
    assert "offline mode" in run(hub, "--spec-type", "draft-eagle3", "--offline").stderr
    assert n_accepted(run(hub, "--spec-type", "draft-eagle3")) > 5
    harness.run("rm", REPO, env=hub.env)
    assert not list(hub.cache.glob("models--*"))


def test_no_side_file_is_fetched_that_would_not_draft(hub):
    offer(hub, {MODEL: "qwen35", "mtp-m-Q8_0.gguf": "mtp-qwen35"})
    assert n_accepted(run(hub)) > 5
    harness.run("rm", REPO, env=hub.env)
    offer(hub, {MODEL: "qwen3", HEAD: EAGLE3})
    harness.run("tokenize", "-hf", REPO, "-p", "a", env=hub.env)
    assert fetched(hub) == [MODEL, MODEL]


def test_a_head_that_cannot_be_fetched_does_not_stop_the_model(hub):
    offer(hub, {MODEL: "qwen3", HEAD: EAGLE3})
    hub.file_faults = [Handler.answer, lambda handler: handler.reply(404)]
    result = run(hub)
    assert "the draft head was not downloaded" in result.stderr
    assert (len(result.stdout), n_accepted(result)) == (12, 0)
    hub.pull()
    assert n_accepted(run(hub)) > 5


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda _: path(ASSISTANT).read_bytes(), "is for another model"),
        (lambda data: data[:20000], "truncated"),
        (lambda data: data.replace(b"\1\0\0\0\0\0\0\0!", b"\1\0\0\0\0\0\0\0\t", 1), "vocabulary"),
    ],
)
def test_an_unusable_head_does_not_stop_the_model(hub, damage, words):
    offer(hub, {MODEL: "qwen3", HEAD: EAGLE3})
    hub.files[HEAD] = damage(hub.files[HEAD])
    result = run(hub)
    assert "the draft head is not used" in result.stderr
    assert words in result.stderr
    assert (len(result.stdout), n_accepted(result)) == (12, 0)
    with Server(env=hub.env) as server:
        server.post("/completion", next(requests()) | {"model": f"{REPO}:Q8_0"})
        assert words in server.log


@pytest.mark.parametrize(
    ("files", "tag", "wanted"),
    [
        ({HEAD: EAGLE3}, "", [HEAD]),
        ({MODEL: "qwen3", HEAD: EAGLE3}, "", [HEAD]),
        ({HEAD: EAGLE3, "dflash-m-Q8_0.gguf": DFLASH}, ":dflash-m-Q8_0", ["dflash-m-Q8_0.gguf"]),
        ({MODEL: "qwen3", "mtp-m-Q8_0.gguf": ASSISTANT}, "", ["mtp-m-Q8_0.gguf", MODEL]),
    ],
)
def test_the_draft_repository_gives_a_head_that_suits_or_else_its_model(hub, files, tag, wanted):
    offer(hub, files)
    assert n_accepted(run(hub, "-hfd", REPO + tag, model=path("qwen3"))) > 5
    assert fetched(hub) == wanted
    hub.requests.clear()
    assert n_accepted(run(hub, "-hfd", REPO + tag, model=path("qwen3"))) > 5
    assert hub.requests == []
