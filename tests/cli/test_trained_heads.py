"""Trained draft heads guess in weft what they guess in llama.cpp. record_heads.py recorded that."""

import json

import pytest

from record_heads import FOLDER, HEADS, RECORD, SYMBOLS, TRIALS, drafting, flags, generate

LLAMA_CPP = json.loads(RECORD.read_text())


def assert_agrees(result, name, trial):
    """Counts of drafts are not compared, since the engines cut a text's last draft differently."""
    ours, theirs = result["accepted"], LLAMA_CPP[f"{name}: {trial}"]["accepted"]
    assert result["texts"] == LLAMA_CPP[name]
    assert sum(ours) / sum(result["drafted"]) > 15 / len(SYMBOLS)
    assert sum(ours) == pytest.approx(sum(theirs), rel=0.01)
    assert sum(a != b for a, b in zip(ours, theirs, strict=True)) <= 2  # rounding may decide a close guess


@pytest.mark.parametrize("trial", TRIALS)
@pytest.mark.parametrize("name", HEADS)
def test_a_side_file_is_right_as_often(name, trial, tmp_path):
    assert_agrees(generate(*flags(HEADS[name], trial, tmp_path)), name, trial)


@pytest.mark.parametrize("model", ["qwen35.gguf", "qwen35"])
def test_a_head_inside_the_model_is_right_as_often(model):
    assert_agrees(generate("-m", FOLDER / model, *drafting("draft-mtp", 6)), "mtp", "6")
