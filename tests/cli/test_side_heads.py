"""EAGLE-3, DFlash and Gemma 4's assistant: their flags, their refusals, and that they change no token."""

import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import gguf_file
import harness
from gguf_file import I32, STRING, U32, Tensor, Value
from serving import Server

FOLDER = harness.FIXTURES / "heads"
EAGLE3, DFLASH, ASSISTANT = "eagle3-qwen3", "dflash-qwen3", "mtp-gemma4"
FIXED = ("--draft-min", 3, "--draft-max", 3)


def path(name):
    return FOLDER / f"{name}.gguf"


def model_of(head):
    return path(head.partition("-")[2])


def complete(model, *flags, **options):
    text = ("-p", "0a5Kd9Zm3B7c", "-n", 12, "--temp", 0, "-t", 1)
    return harness.run("complete", "-m", model, *text, *flags, **options)


def n_accepted(result):
    found = re.search(r"drafts: (\d+) of", result.stderr)
    return int(found[1]) if found else 0


def requests():
    """Greedy and seeded. Half begin alike, so that a prefix is reused."""
    rng = random.Random(1)
    start = rng.choices(range(15, 79), k=66)
    for i in range(8):
        prompt = start * (i % 4 > 1) + rng.choices(range(15, 79), k=10 + i)
        yield {"prompt": prompt, "n_predict": 70, "temperature": i % 2 * 1.2, "seed": i, "ignore_eos": True}


@pytest.mark.parametrize("head", [EAGLE3, DFLASH, ASSISTANT])
def test_the_tokens_are_those_of_no_speculation(head):
    def ask(body):
        reply = server.post("/completion", body | {"return_tokens": True})
        return reply["tokens"], reply["timings"].get("draft_n_accepted", 0)

    common = ("-m", model_of(head), "-c", 2048)
    with Server(*common, "--spec-type", "none") as server:
        plain = [ask(body)[0] for body in requests()]
    assert [len(tokens) for tokens in plain] == [70] * 8
    kind = "draft-" + head.partition("-")[0]
    for flags in (("--spec-type", kind, *FIXED), ("-t", 2, "-b", 24)):  # the second follows the clock
        with Server(*common, "-md", path(head), *flags) as server, ThreadPoolExecutor(8) as pool:
            for replies in (list(pool.map(ask, requests())), list(map(ask, requests()))):
                assert [tokens for tokens, _ in replies] == plain
                assert kind not in flags or all(accepted > 5 for _, accepted in replies)


def test_a_models_own_head_drafts_unless_the_flags_leave_it_out():
    def accepted(*flags):
        return n_accepted(complete(path("qwen35"), *FIXED, *flags))

    assert accepted() == accepted("--spec-type", "draft-mtp") > 5
    assert accepted("--spec-type", "ngram-simple") == accepted("--spec-type", "draft-mtp,none") == 0


@pytest.mark.parametrize(("model", "kind"), [("qwen3", "draft-mtp"), ("qwen35", "draft-eagle3")])
def test_a_head_that_is_not_there_is_noted(model, kind):
    result = complete(path(model), "--spec-type", kind)
    assert "no such draft head" in result.stderr
    assert (len(result.stdout), n_accepted(result)) == (12, 0)


def test_a_quantised_head_keeps_its_list_of_tokens(tmp_path):
    harness.run("quantize", path(EAGLE3), tmp_path / "q8.gguf", "Q8_0")
    assert gguf_file.read(tmp_path / "q8.gguf").tensors["d2t"] == gguf_file.read(path(EAGLE3)).tensors["d2t"]
    assert n_accepted(complete(path("qwen3"), "-md", tmp_path / "q8.gguf", *FIXED)) > 5


@pytest.mark.parametrize("head", [EAGLE3, DFLASH, ASSISTANT])
def test_a_head_is_no_model_and_suits_no_other(head):
    assert "is a draft head" in complete(path(head), status=1).stderr
    assert (
        head.replace("mtp-gemma4", "gemma4-assistant").removesuffix("-qwen3")
        in harness.run("info", path(head)).stdout
    )
    other = path("formulas/gemma4-sharing")
    assert "is for another model" in complete(other, "-md", path(head), status=1).stderr


ONE = Tensor.of((1,), [1])


def test_an_assistant_may_have_an_index_of_its_output(tmp_path):
    file = gguf_file.read(path(ASSISTANT))
    file.tensors |= {"masked_embd_ordering": ONE, "masked_embd_centroids.weight": ONE}
    assert n_accepted(complete(path("gemma4"), "-md", file.write(tmp_path / "head.gguf"), *FIXED)) > 5


@pytest.mark.parametrize(
    ("head", "keys", "tensors", "words"),
    [
        (DFLASH, {}, {"markov_w1.weight": ONE}, "a DSpark draft head"),
        (DFLASH, {}, {"selector_hidden.weight": ONE}, "a DFlash2 draft head"),
        (DFLASH, {"lilicorr.hidden_size": Value(U32, 8)}, {}, "a LiLiCorr draft head"),
        (DFLASH, {"dflash.hyper_connection.count": Value(U32, 4)}, {}, "a hyper-connection draft head"),
        (DFLASH, {"dflash.attention.kv_lora_rank": Value(U32, 4)}, {}, "a latent-attention draft head"),
        (DFLASH, {"dflash.hidden_activation": Value(STRING, "relu")}, {}, "activation 'relu'"),
        (DFLASH, {"dflash.block_size": Value(U32, 1)}, {}, "holds no guess"),
        (DFLASH, {"dflash.target_layers": Value(I32, [])}, {}, "lists no layer"),
        (DFLASH, {"dflash.target_layers": Value(I32, [1, -1])}, {}, "lists layer -1"),
        (DFLASH, {"dflash.target_layers": Value(I32, [1, 4])}, {}, "reads layer 4, but the model has 3"),
        (DFLASH, {"tokenizer.ggml.mask_token_id": Value(U32, 288)}, {}, "mask token 288"),
        (DFLASH, {}, {"blk.0.attn_conv_base": ONE}, "'blk.0.attn_conv_base' is no part"),
        (EAGLE3, {"eagle3.block_count": Value(U32, 2)}, {}, "has one layer"),
        (EAGLE3, {}, {"d2t": Tensor.of((96,), [288] * 96)}, "scores token 288"),
        (EAGLE3, {}, {"d2t": Tensor.of((95,), range(95))}, "'output.weight' has the shape"),
        (EAGLE3, {}, {"output_norm.weight": Tensor((64,), 27, bytes(512))}, "weight type I64"),
        (ASSISTANT, {"gemma4-assistant.attention.sliding_window": Value(U32, 9)}, {}, "a window of 9"),
        (ASSISTANT, {"gemma4-assistant.embedding_length_out": Value(U32, 32)}, {}, "model's width is 64"),
    ],
)
def test_refusals(head, keys, tensors, words, tmp_path):
    file = gguf_file.read(path(head))
    file.metadata |= keys
    file.tensors |= tensors
    assert words in complete(model_of(head), "-md", file.write(tmp_path / "head.gguf"), status=1).stderr


def test_a_folder_of_models_offers_no_head_and_uses_one_beside_its_model(tmp_path):
    for folder, names in {"a": ["qwen3", EAGLE3, DFLASH], "b": ["qwen3", ASSISTANT], ".": [EAGLE3]}.items():
        (tmp_path / folder).mkdir(exist_ok=True)
        for name in names:
            shutil.copy(path(name), tmp_path / folder)
    shutil.copy(path(ASSISTANT), tmp_path / "gemma-assistant.gguf")
    with Server("--models-dir", tmp_path, *FIXED, env={"HF_HOME": tmp_path / ".home"}) as server:
        assert [model["id"] for model in server.get("/v1/models")["data"]] == ["a", "b"]
        a, b = (server.post("/completion", next(requests()) | {"model": name}) for name in "ab")
        assert a["content"] == b["content"]
        assert a["timings"]["draft_n_accepted"] > 30 > b["timings"].get("draft_n_accepted", 0)
        assert server.log.count("the draft head is not used") == 1


@pytest.mark.parametrize(("cap_mib", "drafts"), [(48, False), (160, True)])
def test_a_head_counts_in_the_memory_of_models(cap_mib, drafts, tmp_path):
    file, n_hidden = gguf_file.read(path(EAGLE3)), 65536  # 24 MiB
    file.metadata["eagle3.feed_forward_length"] = Value(U32, n_hidden)
    for name, dims in {"gate": (64, n_hidden), "up": (64, n_hidden), "down": (n_hidden, 64)}.items():
        file.tensors[f"blk.0.ffn_{name}.weight"] = Tensor(dims, gguf_file.F16, bytes(128 * n_hidden))
    (tmp_path / "a").mkdir()
    shutil.copy(path("qwen3"), tmp_path / "a")
    file.write(tmp_path / "a" / "eagle3-large.gguf")
    flags = ("--models-dir", tmp_path, "--models-memory", cap_mib, "-b", 8, "--spec-type", "draft-eagle3")
    with Server(*flags, *FIXED, env={"HF_HOME": tmp_path / ".home"}) as server:
        reply = server.post("/completion", next(requests()) | {"model": "a", "n_predict": 4})
        assert ("draft_n" in reply["timings"]) == drafts
        assert ("of which its weights are 24." in server.log) != drafts
