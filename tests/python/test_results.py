"""What a Model gives, against transformers' numbers and the command's text."""

import json

import numpy as np
import pytest

import encoders
import harness
import scripted_model
import weft
from binding import ENDLESS, LLAMA, PROMPT, TEXT, command_text, open_model, reference


@pytest.mark.parametrize("name", ["tiny-llama", "tiny-gpt2"])
def test_logits_are_those_of_transformers(name):
    tokens, positions, logits = reference(name)
    with open_model(harness.FIXTURES / name, cache_type="f32") as model:
        assert model.tokenize(TEXT)[: len(tokens)].tolist() == tokens.tolist()
        rows = [model.logits(tokens[: position + 1]) for position in positions]
    assert all(row.dtype == np.float32 and row.flags.writeable for row in rows)
    np.testing.assert_allclose(rows, logits, atol=1e-3)


def test_text_comes_back_from_tokens_in_any_container():
    model, text = open_model(), "Tide\0 é 🌊"
    tokens = model.tokenize(text)
    assert tokens.dtype == np.int32
    strided, swapped = np.repeat(tokens, 2)[::2], tokens.astype(">i4")
    for ids in (tokens, tokens.tolist(), tuple(tokens), tokens.astype(np.int64), strided, swapped):
        assert model.detokenize(ids) == text
    assert model.detokenize(tokens, special=True) == "<|begin_of_text|>" + text
    assert model.detokenize(tokens[:-1]).endswith("\ufffd")
    assert model.detokenize([]) == ""
    assert model.tokenize("", add_special=False).shape == (0,)
    assert model.tokenize("<|end_of_text|>").tolist() == [510, 511]
    assert 511 not in model.tokenize("<|end_of_text|>", parse_special=False)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 0},
        {"temperature": 1.5, "top_k": 0, "top_p": 1, "min_p": 0},
        {"top_k": 3},
        {"top_p": 0},
        {"temperature": 0, "repeat_penalty": 1.5},
        {"frequency_penalty": -2, "presence_penalty": 1},
        {"grammar": "root ::= [a-m]+"},
        {"stop": "e"},
        {"typical_p": 0.5, "dry_multiplier": 2, "dry_allowed_length": 1},
    ],
    ids=str,
)
def test_generate_writes_what_the_command_does(options):
    flags = [part for name, value in options.items() for part in ("--" + name.replace("_", "-"), value)]
    want = command_text(LLAMA, "-p", PROMPT, "-n", 24, "-s", 7, *flags)
    model = open_model()
    assert str(model.generate(PROMPT, max_tokens=24, seed=7, **options)) == want
    stream = model.generate(model.tokenize(PROMPT), max_tokens=24, seed=7, stream=True, **options)
    assert "".join(chunk.text for chunk in stream) == stream.result.text == want


def test_an_empty_prompt_starts_from_bos():
    assert open_model().generate("", max_tokens=8, seed=1).text == command_text(
        LLAMA, "-p", "", "-n", 8, "-s", 1
    )


def test_chat_writes_what_the_command_does(tmp_path):
    (tmp_path / "t.jinja").write_text(scripted_model.CHATML)
    flags = ("--chat-template-file", tmp_path / "t.jinja", "-sys", "Be brief.", "-p", "Hi", "-n", 20, "-s", 3)
    printable = "root ::= [ -~]+"  # the command shows control characters as pictures
    want = harness.run("chat", "-m", LLAMA, "-t", 1, *flags, "--grammar", printable).stdout
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    assert open_model().chat(messages, max_tokens=20, seed=3, grammar=printable).text.strip() == want.strip()


def test_without_a_seed_replies_differ_and_name_theirs():
    model = open_model()
    first, second = (model.generate(PROMPT, max_tokens=30, seed=None, logit_bias=ENDLESS) for _ in range(2))
    assert first.text != second.text
    assert model.generate(PROMPT, max_tokens=30, seed=first.seed, logit_bias=ENDLESS).text == first.text


def test_reasoning_finish_reasons_and_counts(tmp_path):
    script: list[str | bytes] = ["<think>", "One", " two", "</think>", "Done", b"\xc3", b"\xa9", " now"]
    path = scripted_model.write(tmp_path / "m.gguf", script, {"</think>": script[3:]})
    model = weft.Model(path, threads=1)

    def outcome(message="Hi", **options):
        reply = model.chat(message, **options)
        return reply.reasoning, reply.text, reply.finish_reason, reply.completion_tokens

    assert outcome() == outcome("a\0b") == ("One two", "Doneé now", "stop", 8)
    assert outcome(max_tokens=6) == ("One two", "Done\ufffd", "length", 6)
    assert outcome(max_tokens=0) == ("", "", "length", 0)
    assert outcome(stop=["zz", "é"], max_tokens=7) == ("One two", "Done", "stop", 7)
    assert outcome(reasoning_budget=1) == ("One", "Doneé now", "stop", 7)
    chunks = [(chunk.reasoning, chunk.text) for chunk in model.chat("Hi", stream=True)]
    assert chunks == [("One", ""), (" two", ""), ("", "Done"), ("", "é"), ("", " now")]
    assert model.generate("Hi").text == "<think>One two</think>Doneé now"


def test_the_template_gets_its_variables():
    model = open_model(chat_template="{{ greeting }}{{ messages[0].content }}")
    got = model.chat(" tide", chat_template_kwargs={"greeting": "The"}, seed=1, max_tokens=5)
    assert got.prompt_tokens == len(model.tokenize(PROMPT))


def test_a_constraint_holds_for_its_call_alone():
    model, schema = open_model(), {"enum": [{"é": 1}, {"é": 2}]}
    free = model.generate(PROMPT, seed=1, max_tokens=9).text
    for given in (schema, json.dumps(schema)):
        assert json.loads(model.generate(PROMPT, json_schema=given, seed=1).text) in schema["enum"]
    assert model.generate(PROMPT, grammar='root ::= "ebb"').text == "ebb"
    assert model.generate(PROMPT, seed=1, max_tokens=9).text == free


def test_a_reply_ends_with_the_context_and_a_prompt_must_fit():
    model = open_model(context_size=20)
    reply = model.generate([5] * 15, logit_bias={ord("a"): 1000})
    assert (reply.finish_reason, reply.text) == ("length", model.detokenize([ord("a")] * 6))
    assert model.generate([5] * 20, logit_bias=ENDLESS).completion_tokens == 1
    with pytest.raises(weft.ContextFullError, match="21.*20"):
        model.generate([5] * 21, stream=True)


def test_what_was_not_loaded_is_a_warning():
    with pytest.warns(UserWarning, match="left out: vision"):
        open_model(harness.FIXTURES / "tiny-qwen35")


@pytest.mark.filterwarnings("ignore:using the text model")
@pytest.mark.parametrize("name", ["tiny-llama", "tiny-qwen35"])
def test_a_common_prefix_is_reused_and_changes_nothing(name):
    model = open_model(harness.FIXTURES / name)
    tokens = model.tokenize(TEXT)[:140].tolist()
    changed = [*tokens[:130], 7, 8]
    assert model.generate(tokens, max_tokens=3).cached_tokens == 0
    reply = model.generate(changed, max_tokens=9, seed=2)
    assert reply.cached_tokens == (130 if name == "tiny-llama" else 128)  # a recurrent model's checkpoint
    assert reply.text == open_model(harness.FIXTURES / name).generate(changed, max_tokens=9, seed=2).text


def test_embeddings_are_those_of_transformers():
    want = encoders.reference("bert")
    model = weft.Model(encoders.FOLDERS / "bert", threads=1, cache_type="f32")
    for pooling in ("mean", "cls", "last"):
        got = model.embed(iter(want["texts"]), pooling=pooling, normalize=False, truncate=True)
        np.testing.assert_allclose(got, want[pooling], atol=2e-4)
    one = model.embed(want["texts"][0])
    assert (one.dtype, one.ndim, model.embed([]).shape) == (np.float32, 1, (0, len(one)))
    np.testing.assert_allclose(one, want["mean"][0] / np.linalg.norm(want["mean"][0]), atol=2e-4)
    with pytest.raises(weft.ContextFullError, match="index 1"):
        model.embed(want["texts"])
    with pytest.raises(weft.UnsupportedError, match="cannot generate text"):
        model.generate("Hi")


@pytest.mark.parametrize(("name", "shape"), [("bert-reranker", (5,)), ("xlm-roberta-classifier", (5, 3))])
def test_scores_are_those_of_transformers(name, shape):
    want = encoders.reference(name)
    model = weft.Model(encoders.FOLDERS / name, threads=1, cache_type="f32")
    got = model.rerank(want["queries"][0], want["texts"], truncate=True)
    assert got.shape == model.rerank(None, want["texts"], truncate=True).shape == shape
    np.testing.assert_allclose(got, np.reshape(want["scores"][0], shape), atol=2e-4)
