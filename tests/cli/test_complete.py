"""weft complete and weft tokenize. Expected texts and ids are those of transformers and tokenizers."""

import json
import re
import shutil

import pytest

import harness

PROMPT = "The mill at the bend"  # 9 tokens for tiny-llama, with its BOS
LLAMA = harness.FIXTURES / "tiny-llama"


def complete(*flags, model=LLAMA, **options):
    return harness.run("complete", "-m", model, *flags, **options)


def ids(*flags, model=LLAMA, **options):
    return json.loads(harness.run("tokenize", "-m", model, "--ids", *flags, **options).stdout)


def counts(result):
    found = re.search(r"prompt: (\d+) tokens, .* generation: (\d+) tokens", result.stderr)
    assert found
    return int(found[1]), int(found[2])


def edited_copy(source, folder, **changes):
    """Sets keys in the three files that name special tokens."""
    shutil.copytree(source, folder)
    for name in ("config.json", "generation_config.json", "tokenizer_config.json"):
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | changes))
    return folder


@pytest.mark.parametrize(
    ("name", "text"),
    [("tiny-llama", " pic���owX whR�s"), ("tiny-llama-odd", "ainain again" + " day" * 7)],
)
def test_stdout_is_only_the_greedy_text(name, text):
    result = complete("-p", PROMPT, "-n", 10, "--temp", 0, model=harness.FIXTURES / name)
    assert result.stdout == text
    assert counts(result)[1] == 10
    assert "seed" not in result.stderr


@pytest.mark.parametrize("flags", [("--top-k", 1), ("--top-p", 0), ("--min-p", 1), ("--temp", -1)])
def test_the_narrowest_filters_are_greedy(flags):
    common = ("-p", PROMPT, "-n", 10)
    assert complete(*common, *flags).stdout == complete(*common, "--temp", 0).stdout


def test_the_printed_seed_repeats_a_run():
    common = ("-p", PROMPT, "-n", 30, "--ignore-eos")
    first = complete(*common)
    seed = int(re.findall(r"seed (\d+)", first.stderr)[0])
    defaults = ("--temp", 0.8, "--top-k", 40, "--top-p", 0.95, "--min-p", 0.05)
    again = complete(*common, "-s", seed, *defaults)
    assert again.stdout == first.stdout
    assert "seed" not in again.stderr
    assert complete(*common, "-s", seed + 1).stdout != first.stdout


def test_an_end_token_stops_unless_it_is_ignored(tmp_path):
    # The greedy text is "ain", "ain", " again", then token 752 for ever.
    model = edited_copy(
        harness.FIXTURES / "tiny-llama-odd", tmp_path / "model", eos_token_id=752, eos_token="▁day"
    )
    common = ("-p", PROMPT, "-n", 10, "--temp", 0)
    assert complete(*common, model=model).stdout == "ainain again"
    endless = complete(*common, "--ignore-eos", model=model)
    assert counts(endless)[1] == 10
    assert " day" not in endless.stdout


def test_control_tokens_are_not_shown(tmp_path):
    model = shutil.copytree(harness.FIXTURES / "tiny-llama-odd", tmp_path / "model")
    tokenizer = json.loads((model / "tokenizer.json").read_bytes())
    tokenizer["added_tokens"].append(tokenizer["added_tokens"][-1] | {"id": 752, "content": "▁day"})
    (model / "tokenizer.json").write_text(json.dumps(tokenizer))
    result = complete("-p", PROMPT, "-n", 10, "--temp", 0, model=model)
    assert (result.stdout, counts(result)[1]) == ("ainain again", 10)


def test_a_prompt_longer_than_the_context_is_refused():
    message = harness.refusal("complete", "-m", LLAMA, "-p", PROMPT, "-c", 8)
    assert "(9 tokens) exceeds the available context size (8 tokens); shorten it, or raise -c" in message
    assert message.count("error") == 1


@pytest.mark.parametrize(("context", "n_generated"), [(9, 1), (12, 4)])
def test_a_full_context_stops_and_says_so(context, n_generated):
    result = complete("-p", PROMPT, "-c", context, "--temp", 0)
    assert f"the context of {context} tokens is full" in result.stderr
    assert counts(result) == (9, n_generated)
    exact = complete("-p", PROMPT, "-c", context, "--temp", 0, "-n", n_generated)
    assert exact.stdout == result.stdout
    assert "full" not in exact.stderr


@pytest.mark.parametrize("name", ["tiny-llama", "tiny-gpt2"])
def test_an_empty_prompt_starts_from_bos(name):
    assert counts(complete("-p", "", "-n", 2, "--ignore-eos", model=harness.FIXTURES / name)) == (1, 2)


def test_a_prompt_that_spells_bos_gets_no_second_one():
    assert counts(complete("-p", "<|begin_of_text|>" + PROMPT, "-n", 0)) == (9, 0)


def test_tokenize_flags():
    expected = [510, 51, 257, 284, 364, 382, 259, 350, 271]
    assert ids("-p", PROMPT) == ids("--stdin", stdin=PROMPT) == expected
    assert ids("-p", PROMPT, "--no-bos") == expected[1:]
    assert ids("-p", "", "--no-bos") == []
    assert ids("-p", "a<|end_of_text|>") == [510, 64, 511]
    assert 511 not in ids("-p", "a<|end_of_text|>", "--no-parse-special")


def test_escapes_apply_to_the_prompt_flag_alone():
    typed = r"a\n\t\r\"\'\\n\x41\x00\xff\x4 \q" + "\\"
    meant = "a\n\t\r\"'\\nA\0\udcff\\x4 \\q\\"
    assert ids("-p", typed) == ids("--stdin", stdin=meant)
    assert ids("-p", typed, "--no-escape") == ids("--stdin", stdin=typed) != ids("-p", typed)


def test_tokenize_lists_a_token_a_line(weft, tmp_path):
    (tmp_path / "text").write_text("a\n")
    lines = weft("tokenize", "-m", LLAMA, "-f", tmp_path / "text").stdout.splitlines()
    assert lines == ["   510 -> '<|begin_of_text|>'", "    64 -> 'a'", "   198 -> '\\n'"]


def test_tokenize_reads_a_file_with_only_a_vocabulary():
    vocabulary = harness.SHARED / "data" / "vocab" / "ggml-vocab-gpt-2.gguf"
    if not vocabulary.exists():
        pytest.skip("the public vocabularies are absent")
    assert ids("-p", "Hello world", model=vocabulary) == [15496, 995]
