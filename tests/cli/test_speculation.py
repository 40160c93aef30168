"""The flags of speculation. Its unit tests check that it is exact on every kind of cache.

How much is drafted depends on the clock, except in the first step, which is all that these tests rely on.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import gguf_file
import harness

MODEL = harness.FIXTURES / "tiny-qwen3"
PROMPT = "0123456789" * 3  # each digit is a token
GRAMMAR = 'root ::= ("0123456789"){6} [a-z]{40}'
REPEATING = ("-p", PROMPT, "--grammar", GRAMMAR, "-s", 1, "-t", 1)


def complete(*flags, model=MODEL):
    return harness.run("complete", "-m", model, *flags)


def drafts(result):
    """The numbers accepted and drafted, or None."""
    found = re.search(r"\| drafts: (\d+) of (\d+) accepted \((\d+)%\)", result.stderr)
    if not found:
        return None
    accepted, drafted, percent = map(int, found.groups())
    assert percent == round(100 * accepted / drafted)
    return accepted, drafted


@pytest.mark.parametrize("temperature", [0, 1])
def test_lookup_is_on_by_default_and_changes_no_text(temperature):
    on = complete(*REPEATING, "--temp", temperature)
    assert drafts(on)[0] > 0
    for flags in (("--spec-type", "none"), ("--draft-max", 0), ("--spec-type", "none", "-md", "absent.gguf")):
        off = complete(*REPEATING, "--temp", temperature, *flags)
        assert (off.stdout, drafts(off)) == (on.stdout, None)


def test_the_longest_draft_can_be_set():
    assert drafts(complete(*REPEATING, "-n", 6))[1] > 2
    assert drafts(complete(*REPEATING, "-n", 4, "--draft-max", 2, "--spec-type", "ngram-mod")) == (2, 2)
    assert drafts(complete(*REPEATING, "-n", 6, "-b", 1)) is None


def padded(source, path, n_more):
    """The model with further tokens, which it scores 0."""
    model = gguf_file.read(source)
    keys = model.metadata
    n_tokens = len(keys["tokenizer.ggml.tokens"].data)
    keys["tokenizer.ggml.tokens"].data += [f"[PAD{n_tokens + i}]" for i in range(n_more)]
    keys["tokenizer.ggml.token_type"].data += [5] * n_more
    keys.pop("qwen3.vocab_size", None)
    for name in {"token_embd.weight", "output.weight"} & set(model.tensors):
        old = model.tensors[name]
        zeros = bytes(len(old.data) // n_tokens * n_more)
        model.tensors[name] = gguf_file.Tensor((old.dims[0], n_tokens + n_more), old.type, old.data + zeros)
    return model.write(path)


def test_a_draft_model_may_be_padded_differently(tiny_gguf, tmp_path):
    small = tiny_gguf("tiny-qwen3")
    large = padded(small, tmp_path / "large.gguf", 64)
    for model, draft in ((small, small), (small, large), (large, small)):
        on = complete(*REPEATING, "-md", draft, "--spec-type", "draft-simple", model=model)
        assert drafts(on)[0] > 0
        assert on.stdout == complete(*REPEATING, "--spec-type", "none", model=model).stdout


def test_a_vocabulary_of_the_same_size_must_have_the_same_tokens(tiny_gguf, tmp_path):
    ours = tiny_gguf("tiny-qwen3")
    theirs = gguf_file.read(ours)
    texts = theirs.metadata["tokenizer.ggml.tokens"].data
    a, b = texts.index("a"), texts.index("b")
    texts[a], texts[b] = "b", "a"
    message = harness.refusal(
        "complete", "-m", ours, "-p", "a", "-md", theirs.write(tmp_path / "theirs.gguf")
    )
    assert f"the model's vocabulary, but its token {a} is 'b', not 'a'" in message


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (("-md", harness.FIXTURES / "tiny-llama-odd"), 1, "vocabulary, but it has 1003 tokens, not 288"),
        (("-md", harness.FIXTURES / "encoders" / "bert"), 1, "the draft model does not predict text"),
        (("-md", "absent.gguf"), 1, "the draft model: "),
        (("-md", MODEL, "-md", MODEL), 2, "one draft model"),
        (("--spec-type", "draft-simple"), 2, "needs a draft model"),
        (("--spec-type", "draft-dspark"), 2, "expected one of none, "),
    ],
)
def test_refusals(flags, status, words):
    assert words in harness.run("complete", "-m", MODEL, "-p", "a", "-n", 1, *flags, status=status).stderr


@pytest.mark.parametrize(("flags", "status", "verdict"), [("", 0, "yes"), ("--temp 2 -s 9", 1, "NO")])
def test_the_benchmark_tells_whether_replies_are_identical(flags, status, verdict, tmp_path):
    model = shutil.copytree(harness.FIXTURES / "tiny-llama", tmp_path / "model")
    (model / "chat_template.jinja").write_text("{{ messages[0].content }}")
    (tmp_path / "prompts.json").write_text(
        json.dumps({"prompts": [{"name": "digits", "kind": "code", "prompt": PROMPT}]})
    )
    command = [sys.executable, harness.ROOT / "bench" / "speculation.py", model]
    command += ["--weft", shlex.join(harness.COMMAND), "--prompts", tmp_path / "prompts.json"]
    command += ["-n", "12", "-t", "1", "--seconds", "0", f"--flags={flags}"]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=harness.environment())
    assert done.returncode == status, done.stderr
    assert re.search(rf"^\| digits \| code \| 12 \| .* \| {verdict} \|$", done.stdout, re.M)


def test_text_that_a_grammar_forces_is_drafted():
    """None of it is in the prompt. The model's first token is a digit, so that the grammar alone decides."""
    forced = ("-p", "a", "--grammar", 'root ::= "7305918264" [a-z]', "-s", 1, "-t", 1, "-n", 3)
    on, off = complete(*forced), complete(*forced, "--spec-type", "none")
    assert on.stdout == off.stdout == "730"
    assert drafts(on)[0] == 1


def test_lookup_guesses_nothing_that_the_grammar_forbids():
    """The prompt says that 1 follows 0, where the grammar has only letters."""
    flags = ("-p", PROMPT, "-s", 1, "-t", 1, "-n", 3, "--grammar")
    assert drafts(complete(*flags, 'root ::= "0" [0-9a-z]+'))[1] > 0
    assert drafts(complete(*flags, 'root ::= "0" [a-z]+')) is None
