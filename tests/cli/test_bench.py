"""weft bench: which tests run, and how they are written. The C unit tests cover the statistics."""

import csv
import itertools
import json
import shlex
import shutil
import statistics

import pytest

import harness


@pytest.fixture
def bench(weft, tiny_gguf):
    return lambda *flags: weft("bench", "-m", tiny_gguf(), "-t", 1, *flags).stdout


def rows(bench, *flags):
    return json.loads(bench(*flags, "-o", "json"))


def calls(row, kernel):
    return sum(op["calls"] for op in row["profile"] if kernel in op["kernel"])


def test_json_has_llama_benchs_keys_and_defaults(bench, tiny_gguf):
    prompt, generation = rows(bench)
    assert (prompt["n_prompt"], prompt["n_gen"], generation["n_prompt"], generation["n_gen"]) == (
        512,
        0,
        0,
        128,
    )
    for row in prompt, generation:
        assert row["model_filename"] == str(tiny_gguf())
        assert row["model_n_params"] == pytest.approx(176448, abs=16)  # with the RoPE factors
        assert (row["n_depth"], row["n_threads"], row["type_k"], len(row["samples_ts"])) == (0, 1, "f16", 5)
        assert row["cpu_info"]
        speeds = [(row["n_prompt"] + row["n_gen"]) * 1e9 / ns for ns in row["samples_ns"]]
        assert row["samples_ts"] == pytest.approx(speeds, rel=1e-4)
        assert row["avg_ts"] == pytest.approx(statistics.mean(row["samples_ts"]))
        assert row["stddev_ts"] == pytest.approx(statistics.stdev(row["samples_ts"]), rel=1e-3)


def test_lists_give_every_combination(bench):
    lists = ("-t", 2, "-b", "4,8", "-ctk", "f16,f32", "-d", "0-6+6")
    found = rows(bench, "-p", "2-8*4", "-n", 3, "-pg", "4,2", "-r", 1, *lists)
    keys = ("n_batch", "type_k", "n_threads", "n_depth", "n_prompt", "n_gen")
    settings = itertools.product((4, 8), ("f16", "f32"), (1, 2), (0, 6))
    expected = [setting + size for setting in settings for size in ((2, 0), (8, 0), (0, 3), (4, 2))]
    assert [tuple(row[key] for key in keys) for row in found] == expected


def test_the_formats_agree(bench):
    flags = ("-p", 4, "-n", 2, "-pg", "3,1", "-d", 5, "-r", 2)
    names = ["pp4 @ d5", "tg2 @ d5", "pp3+tg1 @ d5"]
    assert [json.loads(line)["test"] for line in bench(*flags, "-o", "jsonl").splitlines()] == names
    assert [row["test"] for row in csv.DictReader(bench(*flags, "-o", "csv").splitlines())] == names
    table = [line for line in bench(*flags).splitlines() if line.startswith("|")]
    assert [line.split("|")[-3].strip() for line in table[2:]] == names
    assert len({len(line) for line in table}) == 1


def test_any_file_name_survives(weft, tiny_gguf, tmp_path):
    path = shutil.copy(tiny_gguf(), tmp_path / 'a "b", é.gguf')
    flags = ("bench", "-m", path, "-p", 2, "-n", 0, "-r", 1, "--against", f"-m {shlex.quote(str(path))}")
    (row,) = csv.DictReader(weft(*flags, "-o", "csv").stdout.splitlines())
    assert row["model_filename"] == row["against_model_filename"] == str(path)


def test_the_profile_counts_only_the_timed_passes(bench):
    (one,) = rows(bench, "-p", 0, "-n", 1, "-r", 1, "--no-warmup", "--profile")
    (many,) = rows(bench, "-p", 0, "-n", 7, "-r", 3, "-d", 20, "--profile")
    assert calls(many, "q8_0") == 21 * calls(one, "q8_0") > 0
    assert all(op["calls"] > 0 and op["unit"] in ("GMAC/s", "GB/s") for op in many["profile"])
    assert 0 < sum(op["share"] for op in many["profile"]) <= 1
    page = bench("-p", 0, "-n", 1, "-r", 1, "--profile")
    assert all(op["kernel"] in page for op in one["profile"])
    assert one["gemv_streams"] == 4 and "streams in gemv: 4\n" in page  # a model so small is not timed


@pytest.mark.parametrize(("cache", "head_bytes"), [("f16", 2 * 32 * 2), ("q8_0", 2 * (32 + 4))])
def test_the_profile_counts_attention_over_the_whole_depth(bench, cache, head_bytes):
    config = json.loads((harness.FIXTURES / "tiny-llama" / "config.json").read_text())
    assert config["head_dim"] == 32
    (row,) = rows(bench, "-p", 0, "-n", 1, "-r", 1, "-d", 200, "-ctk", cache, "-ctv", cache, "--profile")
    (op,) = (op for op in row["profile"] if op["op"] == "attention")
    n_seen = 201 * config["num_hidden_layers"]
    macs = n_seen * config["num_attention_heads"] * 2 * 32
    assert op["rate"] * op["seconds"] * 1e9 == pytest.approx(macs, rel=1e-3)
    n_bytes = n_seen * config["num_key_value_heads"] * head_bytes
    assert op["read_gb_s"] * op["seconds"] * 1e9 == pytest.approx(n_bytes, rel=1e-3)


@pytest.mark.parametrize("name", ["tiny-gemma3", "tiny-qwen35"])
def test_a_depth_of_windows_or_states_is_not_evaluated_again_in_generation(weft, name):
    def n_calls(depth):
        flags = ("-p", 0, "-n", 2, "-r", 1, "-d", depth, "-t", 1, "--no-warmup", "--profile", "-o", "json")
        (row,) = json.loads(weft("bench", "-m", harness.FIXTURES / name, *flags).stdout)
        return {(op["op"], op["kernel"]): op["calls"] for op in row["profile"]}

    assert n_calls(700) == n_calls(0)


def test_against_changes_only_its_own_side(bench):
    flags = "-t 2 -b 3 -d 2 -ctv f32 --isa generic --no-repack"
    (row,) = rows(bench, "-p", 0, "-n", 10, "-r", 4, "-ctk", "f32", "--against", flags)
    keys = ("n_threads", "n_batch", "n_depth", "type_k", "type_v", "repack")
    assert [row[key] for key in keys] == [1, 512, 0, "f32", "f16", True]
    assert [row["against"][key] for key in (*keys, "isa")] == [2, 3, 2, "f32", "f32", False, "generic"]
    assert len(row["samples_ts"]) == len(row["against"]["samples_ts"]) == 4
    assert row["ratio_low"] < row["ratio"] < row["ratio_high"]
    assert row["measurable"] == (not row["ratio_low"] <= 1 <= row["ratio_high"])


def test_against_finds_a_large_difference(bench):
    assert "% faster" in bench("-p", 16, "-n", 0, "-r", 40, "--against", "-b 1 --no-repack")


def test_a_test_beyond_the_learned_positions_is_refused(tiny_gguf):
    message = harness.refusal("bench", "-m", tiny_gguf("tiny-gpt2"), "-p", 300)
    assert "pp300" in message
    assert "256" in message
