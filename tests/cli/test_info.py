"""weft info and weft check."""

import re

import pytest


def fields(result):
    return {line[:16].strip(): line[16:] for line in result.stdout.splitlines()}


def test_the_machine(weft):
    machine = fields(weft("info"))
    levels = [
        level for level in machine["supported"].split() if level != "amx"
    ]  # which only timing brings in
    assert (levels[0], levels[-1]) == ("generic", machine["isa"])
    assert int(machine["threads"]) >= 1
    assert fields(weft("info", env={"WEFT_ISA": "generic"}))["isa"] == "generic"


def test_a_model(weft, tiny_gguf):
    model = fields(weft("info", tiny_gguf("tiny-gpt2"), "--isa", "generic"))
    expected = {
        "architecture": "gpt2",
        "layers": "2",
        "embedding": "64",
        "feed-forward": "256",
        "heads": "4",
        "context": "256",
        "parameters": "149824",  # as transformers counts them
        "tokenizer": "gpt2",
        "vocabulary": "521",
        "isa": "generic",
    }
    assert expected.items() < model.items()
    n_quantized = 2 * 12 * 64 * 64 + 521 * 64
    assert model["Q8_0"].startswith(f"9 tensors, {n_quantized // 32 * 34} bytes")
    assert model["Q8_0"].endswith("8.50 bits per weight; matmul_q8_0_generic, matmul_q8_0_generic")


def test_an_architecture_that_cannot_run_is_still_described(weft, tiny_gguf, tmp_path):
    path = tmp_path / "other.gguf"
    path.write_bytes(tiny_gguf().read_bytes().replace(b"llama", b"mamba"))
    model = fields(weft("info", "-m", path))
    assert (model["architecture"], model["layers"], model["key-value heads"]) == ("mamba", "2", "2")
    assert "mamba" in model["cannot run"]
    assert "isa" not in model


def test_check_prints_its_seed_and_its_totals(weft):
    first = weft("check", "norm").stdout
    seed, *lines, totals = first.splitlines()
    outcomes = [line.split()[0] for line in lines]
    assert totals == f"{outcomes.count('ok')} passed, 0 failed, {outcomes.count('skipped')} skipped"
    assert all("norm" in line for line in lines if line.startswith("ok"))
    assert weft("check", "norm", "-s", seed.removeprefix("seed ")).stdout == first


def test_check_times_one_level(weft):
    level = fields(weft("info"))["isa"]
    if level == "generic":
        pytest.skip("this CPU has no level to compare with generic C")
    lines = weft("check", "norm", "--isa", level, "--bench").stdout.splitlines()[1:-1]
    assert lines
    assert all(re.fullmatch(rf"ok +{level} .* cases +[\d.]+ \S+", line) for line in lines)


def test_a_filter_that_matches_nothing_is_a_usage_error(weft):
    assert "nonesuch" in weft("check", "nonesuch", status=2).stderr
