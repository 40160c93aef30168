"""Qwen3.5's layer of multi-token prediction, in folders and in what `weft quantize` makes of them."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import gguf_file
from harness import FIXTURES, digest, refusal, run
from serving import Server
from test_folders import Folder

NORMS = ("mtp.norm.weight", "mtp.pre_fc_norm_embedding.weight", "mtp.pre_fc_norm_hidden.weight")
FIXED = ("--spec-type", "draft-mtp", "--spec-draft-n-min", 3, "--spec-draft-n-max", 3)
# A head with random weights is right where the grammar leaves it little choice.
TEXT = ("-p", "A loom", "--grammar", "root ::= ([xy] [01]){50}", "-s", 1, "-n", 90)


def add_head(tensors):
    """The model's own layer of attention, after a projection that is made of its embedding's numbers."""
    for name in [name for name in tensors if ".layers.1." in name]:
        tensors["mtp.layers.0." + name.split(".layers.1.")[1]] = tensors[name]
    tensors |= dict.fromkeys(NORMS, tensors["model.norm.weight"])
    dtype, (_, width), values = tensors["model.embed_tokens.weight"]
    tensors["mtp.fc.weight"] = [dtype, [width, 2 * width], values[: 4 * width * width]]


@pytest.fixture
def experts(tmp_path):
    return Folder("tiny-qwen35-moe", tmp_path, mtp_num_hidden_layers=1).change_tensors(add_head)


def drafts(result):
    found = re.search(r"drafts: (\d+) of (\d+) accepted", result.stderr)
    return found and tuple(map(int, found.groups()))


@pytest.mark.parametrize("flags", [("--temp", 0, "-t", 1), ("--temp", 1, "-t", 20)])
def test_a_head_with_experts_changes_no_text(experts, flags):
    plain = run("complete", "-m", FIXTURES / "tiny-qwen35-moe", *TEXT, *flags, "--spec-type", "none")
    drafted = run("complete", "-m", experts.path, *TEXT, *flags, *FIXED)
    assert drafted.stdout == plain.stdout
    assert 0 < drafts(drafted)[0] < drafts(drafted)[1]
    assert "left out" not in drafted.stderr


def test_quantizing_keeps_the_head(experts, tmp_path):
    view = experts.view()
    keys = [view.metadata[f"qwen35moe.{key}"].data for key in ("block_count", "nextn_predict_layers")]
    assert keys == [3, 1]
    assert view.metadata["qwen35moe.attention.recurrent_layers"].data == [True, False, False]
    assert digest(tmp_path / "view.gguf") == digest(FIXTURES / "tiny-qwen35-moe")
    run("quantize", experts.path, tmp_path / "small.gguf", "Q4_0")
    assert drafts(run("complete", "-m", tmp_path / "small.gguf", *TEXT, *FIXED))[0] > 0


def test_a_model_runs_without_a_head_that_is_incomplete(tmp_path):
    def add_most(tensors):
        add_head(tensors)
        del tensors["mtp.layers.0.self_attn.o_proj.weight"]

    experts = Folder("tiny-qwen35-moe", tmp_path, mtp_num_hidden_layers=1).change_tensors(add_most)
    assert digest(experts.path) == digest(FIXTURES / "tiny-qwen35-moe")
    assert "left out: multi-token prediction" in run("complete", "-m", experts.path, *TEXT).stderr


def test_the_tokens_are_the_same_under_load_and_from_the_disk(tmp_path):
    """Greedy and seeded, with a common prefix, in a cache so small that replies are preempted."""

    def ask(i):
        prompt = [15 + k * k % 61 for k in range(70)] + [20 + i] * (1 + i)
        body = {"prompt": prompt, "n_predict": 130, "temperature": i % 2 * 1.2, "seed": i, "ignore_eos": True}
        reply = server.post("/completion", body | {"return_tokens": True})
        return reply["tokens"], reply["timings"]

    common = ("-m", FIXTURES / "heads" / "qwen35.gguf", "-c", 512)
    with Server(*common, "--spec-type", "none") as server:
        plain = [ask(i)[0] for i in range(8)]
    cached = (*common, "--cache-dir", tmp_path)
    with Server(*cached, *FIXED) as server, ThreadPoolExecutor(8) as pool:
        for _ in range(10):  # replies overlap by chance
            replies = list(pool.map(ask, range(8)))
            assert [tokens for tokens, _ in replies] == plain
            assert all(timings["draft_n_accepted"] > 10 for _, timings in replies)
            if server.metrics()["weft:preemptions_total"]:
                break
        else:
            pytest.fail("no reply was preempted")
    with Server(*cached) as server:
        replies = [ask(i) for i in range(8)]
    assert [tokens for tokens, _ in replies] == plain
    assert replies[0][1]["cache_n"] == 64


def test_nothing_is_drafted_past_the_last_token():
    model = FIXTURES / "heads" / "qwen35.gguf"
    assert drafts(run("complete", "-m", model, "-p", "0123456789", "-n", 4, *FIXED, "--temp", 0))[1] <= 3
    assert drafts(run("complete", "-m", model, "-p", "0123456789", "-n", 2, *FIXED, "--temp", 0)) is None


def test_a_side_file_is_refused_alone_and_for_another_width(tmp_path):
    side = FIXTURES / "heads" / "mtp-qwen35.gguf"
    assert "is a draft head, which cannot run alone" in refusal("complete", "-m", side, "-p", "a")
    wider = gguf_file.read(side)
    wider.metadata["qwen35.embedding_length"].data *= 2
    flags = ("-m", FIXTURES / "heads" / "qwen35-bare.gguf", "-md", wider.write(tmp_path / "mtp-wider.gguf"))
    assert "this draft head is for another model" in refusal("complete", *flags, "-p", "a")
