"""Added tokens give the ids of the `tokenizers` package. bench/tokenizer_added.py recorded its answers."""

import json

import pytest

from harness import run
from tokenizer_folders import RECORD, write_folder

CASES = json.loads(RECORD.read_text())
VOCAB = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "co", "##vid", "cases", "<", ">"]


def ids_of(model, text, *flags):
    return json.loads(run("tokenize", "-m", model, "--ids", "--stdin", *flags, stdin=text).stdout)


@pytest.mark.parametrize("name", CASES)
def test_from_a_folder_and_from_its_gguf(tmp_path, name):
    folder = write_folder(tmp_path / "model", CASES[name]["tokenizer"])
    run("quantize", folder, tmp_path / "model.gguf", "F32")
    for model in folder, tmp_path / "model.gguf":
        assert ids_of(model, CASES[name]["text"], "--no-bos") == CASES[name]["ids"]


@pytest.mark.parametrize(
    "files",
    [
        {
            "added_tokens.json": {"covid": 10, "<Co>": 11},
            "special_tokens_map.json": {"additional_special_tokens": ["<Co>"]},
        },
        {
            "tokenizer_config.json": {
                "added_tokens_decoder": {
                    "10": {"content": "covid", "normalized": True, "special": False},
                    "11": {"content": "<Co>", "normalized": False, "special": True},
                    "7": {"content": "co", "special": True},  # of another vocabulary
                }
            }
        },
    ],
)
def test_tokens_that_only_another_file_lists(tmp_path, files):
    folder = write_folder(tmp_path / "model", None)
    (folder / "vocab.txt").write_text("\n".join(VOCAB))
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    assert ids_of(folder, "COVID cases <Co><co>") == [2, 10, 7, 11, 8, 5, 9, 3]


def with_one_added(tmp_path, content, **flags):
    tokenizer = CASES["Prepend"]["tokenizer"]
    token = {"id": 399, "content": content, "normalized": True, **flags}
    return write_folder(tmp_path / "model", tokenizer | {"added_tokens": [token]})


def test_a_token_that_takes_a_space_gives_it_back(tmp_path):
    folder = with_one_added(tmp_path, "covid")
    ids = ids_of(folder, "the covid cases")
    assert 399 in ids
    assert run("tokenize", "-m", folder, "--decode", "-p", ids).stdout == "the covid cases"


def test_a_message_cannot_spell_a_normalized_control_token(tmp_path):
    folder = with_one_added(tmp_path, "<t>", special=True)
    assert ids_of(folder, "a <t>").count(399) == 1
    assert 399 not in ids_of(folder, "a <t>", "--no-parse-special")
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}<t>")
    request = json.dumps([{"role": "user", "content": "a <t> b"}])
    ids = json.loads(run("template", "-m", folder, "--stdin", "--ids", stdin=request).stdout)
    assert (ids.count(399), ids[-1]) == (1, 399)
