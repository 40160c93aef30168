"""Trained draft heads guess in weft what they guess in llama.cpp. record_heads.py recorded that."""

import json

import pytest

from record_heads import FOLDER, HEADS, RECORD, SYMBOLS, TRIALS, drafting, flags, generate

LLAMA_CPP = json.loads(RECORD.read_text())


def share(result):
    return sum(result["accepted"]) / sum(result["drafted"])


def assert_agrees(result, name, trial):
    expected = LLAMA_CPP[f"{name}: {trial}"]
    assert result["texts"] == LLAMA_CPP[name]
    assert share(result) > 15 / len(SYMBOLS)
    assert share(result) == pytest.approx(share(expected), abs=0.02)
    counts = zip(result["accepted"], expected["accepted"], strict=True)
    assert sum(ours != theirs for ours, theirs in counts) <= 2  # rounding may decide a close guess


@pytest.mark.parametrize("trial", TRIALS)
@pytest.mark.parametrize("name", HEADS)
def test_a_side_file_is_right_as_often(name, trial, tmp_path):
    assert_agrees(generate(*flags(HEADS[name], trial, tmp_path)), name, trial)


@pytest.mark.parametrize("model", ["qwen35.gguf", "qwen35"])
def test_a_head_inside_the_model_is_right_as_often(model):
    assert_agrees(generate("-m", FOLDER / model, *drafting("draft-mtp", 6)), "mtp", "6")
