"""Tools, reasoning, log-probabilities, several replies, batches and speculation."""

import itertools
import json
import pickle
from typing import Annotated, Any, Literal

import numpy as np
import pytest

import scripted_model
import weft
from binding import ENDLESS, LLAMA, PROMPT, TEXT, open_model, reference, sampling_options, spy
from call_syntaxes import TEMPLATES, WORDS


def tide(port: str, days: int = 1) -> str:
    """Tells the time of high water."""
    return f"NOON at {port}"


def call_of(port):
    return ["<tool_call>", '\n{"name": "tide", "arguments": {"port": "', port, '"}}\n', "</tool_call>"]


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    cues = {
        "TWICE": [
            *call_of("Sein")[:-1],
            "</tool_call>\n<tool_call>",
            '{"name":"tide","arguments":{"port":"Cork"}}</tool_call>',
        ],
        "PONDER": ["<think>", "One", " two", "</think>", "Done."],
        "DATA": ['{"name": "', "Brest", '", "people": ', "7", "}"],
        "NOON": "At noon.",
    }
    path = tmp_path_factory.mktemp("agent") / "m.gguf"
    scripted_model.write(
        path, ["Let me look.", "\n", *call_of("Brest")], cues, template=TEMPLATES["hermes"], words=WORDS
    )
    with weft.Model(path, threads=1, context_size=4096) as model:
        yield model


# Tools


def test_a_call_and_its_result_go_back_into_the_conversation(agent):
    messages = [{"role": "user", "content": "When?"}]
    reply = agent.chat(messages, tools=[tide])
    (call,) = reply.tool_calls
    assert (reply.text, reply.finish_reason) == ("Let me look.", "tool_calls")
    assert (call.name, call.arguments) == ("tide", {"port": "Brest"})
    messages += [reply.message, {"role": "tool", "tool_call_id": call.id, "content": tide(**call.arguments)}]
    prompt = agent.chat_prompt(messages, tools=[tide])
    assert "Tells the time of high water." in prompt.text
    assert '"arguments": {"port": "Brest"}' in prompt.text
    answer = agent.chat(messages, tools=[tide])
    assert (answer.text, answer.prompt_tokens) == ("At noon.", len(prompt.tokens))
    assert answer.message == {"role": "assistant", "content": "At noon."}


def test_a_stream_gives_each_call_whole(agent):
    stream = agent.chat("TWICE", tools=[tide], stream=True)
    calls = [chunk.tool_calls for chunk in stream]
    assert [[call.arguments for call in some] for some in calls] == [[{"port": "Sein"}], [{"port": "Cork"}]]
    assert sum(calls, ()) == stream.result.tool_calls


def test_a_call_that_is_cut_short_says_so(agent):
    reply = agent.chat("When?", tools=[tide], max_tokens=5)
    assert reply.finish_reason == "length"
    with pytest.raises(ValueError, match="cut short inside the arguments of 'tide'"):
        _ = reply.tool_calls[0].arguments


def test_tool_choice(agent):
    tool = {"type": "function", "function": {"name": "moon"}}
    assert agent.chat("When?", tools=[tide], tool_choice="none", max_tokens=9).tool_calls == ()
    reply = agent.chat("When?", tools=[tide, tool], tool_choice=tool, temperature=0, max_tokens=999)
    assert [call.name for call in reply.tool_calls] == ["moon"]


def test_a_function_is_described_by_its_signature():
    def book(
        port: Annotated[str, "A harbour"],
        deck: Literal["upper", "lower"],
        *,
        ages: "list[int]",
        fees: dict[str, float] | None = None,
        note: Any = None,
    ) -> None:
        """Books a ferry."""

    model = open_model(chat_template="{{ tools[0].function | tojson }}|{{ messages[0].content }}")
    assert json.loads(model.chat_prompt("Hi", tools=[book]).text.partition("|")[0]) == {
        "name": "book",
        "description": "Books a ferry.",
        "parameters": {
            "type": "object",
            "properties": {
                "port": {"type": "string", "description": "A harbour"},
                "deck": {"type": "string", "enum": ["upper", "lower"]},
                "ages": {"type": "array", "items": {"type": "integer"}},
                "fees": {
                    "anyOf": [
                        {"type": "object", "additionalProperties": {"type": "number"}},
                        {"type": "null"},
                    ]
                },
                "note": {},
            },
            "required": ["port", "deck", "ages"],
            "additionalProperties": False,
        },
    }


def test_a_function_that_json_cannot_call_is_refused(agent):
    def raw(data: bytes) -> None: ...
    def spread(*ports: str) -> None: ...

    for tool, cause in (
        (raw, "'data' of the tool 'raw'"),
        (spread, "by name"),
        (int, "a dict or a function"),
    ):
        with pytest.raises(TypeError, match=cause):
            agent.chat("Hi", tools=[tool])


# Reasoning and schemas


def test_reasoning_is_in_the_message_and_can_be_turned_off(agent):
    assert agent.chat("PONDER").message == {
        "role": "assistant",
        "content": "Done.",
        "reasoning_content": "One two",
    }
    assert agent.chat("PONDER", reasoning_effort="none", max_tokens=9).reasoning == ""
    model = open_model(chat_template="{{ reasoning_effort }} {{ messages[0].content }}")
    assert model.chat_prompt("tide", reasoning_effort="high").text == "high tide"


@pytest.mark.parametrize("name", ["json_schema", "response_format"])
def test_a_pydantic_class_is_a_schema(agent, name):
    pydantic = pytest.importorskip("pydantic")
    city = pydantic.create_model("City", name=(str, ...), people=(int, ...))
    assert agent.chat("DATA", **{name: city}).parsed == city(name="Brest", people=7)
    nested = pydantic.create_model(
        "Trip", to=(pydantic.create_model("Port", kind=(Literal["sea"], ...)), ...)
    )
    assert open_model().chat("Hi", seed=1, **{name: nested}).parsed.to.kind == "sea"


def test_parsed_is_json_unless_the_reply_was_cut(agent):
    reply = agent.chat("DATA", json_schema={"type": "object"})
    assert pickle.loads(pickle.dumps(reply)).parsed == {"name": "Brest", "people": 7}
    with pytest.raises(ValueError, match="cut short"):
        _ = agent.chat("DATA", json_schema={"type": "object"}, max_tokens=2).parsed


# Sampling


def test_log_probabilities_are_those_of_transformers():
    tokens, positions, logits = reference("tiny-llama")
    rows = logits - np.log(np.exp(logits.astype(np.float64)).sum(axis=1, keepdims=True))
    model, last = open_model(cache_type="f32"), positions[-1]
    reply = model.generate(tokens[: last + 1], max_tokens=1, temperature=0, logprobs=3, echo=True)
    (first,) = reply.logprobs
    likeliest = np.argsort(-rows[-1])[:3]
    assert [other.token for other in first.top] == likeliest.tolist()
    assert (first.token, first.text) == (likeliest[0], model.detokenize(likeliest[:1]))
    np.testing.assert_allclose([other.logprob for other in first.top], rows[-1][likeliest], atol=1e-3)
    got = [reply.prompt_logprobs[position].logprob for position in positions[:-1]]
    np.testing.assert_allclose(got, rows[np.arange(len(got)), tokens[positions[:-1] + 1]], atol=1e-3)


def test_several_replies_differ_and_stream_apart():
    options = {"n": 3, "seed": 1, "max_tokens": 12, "logprobs": True, "logit_bias": ENDLESS}
    model = open_model()
    replies = model.generate(PROMPT, **options).choices
    assert len({reply.text for reply in replies}) == 3
    assert replies[0].text == model.generate(PROMPT, **options | {"n": 1}).text
    chunks = list(model.generate(PROMPT, stream=True, **options))
    for index, reply in enumerate(replies):
        own = [chunk for chunk in chunks if chunk.index == index]
        assert "".join(chunk.text for chunk in own) == reply.text
        assert sum((chunk.logprobs for chunk in own), ()) == reply.logprobs
        assert tuple(entry.token for entry in reply.logprobs) == reply.tokens


def test_every_sampling_option_of_the_library_is_a_keyword():
    model = open_model()
    assert len(options := sampling_options()) >= 13
    for name, usual in options:
        assert (
            model.generate(PROMPT, max_tokens=1, logit_bias=ENDLESS, **{name: usual}).completion_tokens == 1
        )
        with pytest.raises(TypeError, match=f"^{name}: "):
            model.generate(PROMPT, **{name: [usual]})


@pytest.mark.parametrize(("method", "kind"), [("generate", weft.GenerateOptions), ("chat", weft.ChatOptions)])
def test_the_library_reads_every_typed_keyword(method, kind):
    call = getattr(open_model(), method)
    for name, hint in kind.__annotations__.items():
        is_number = hint in (int | None, float | None, bool | int | None)
        with pytest.raises((TypeError, ValueError), match=f"{name}.*must be"):
            call("Hi", **({"tools": [tide]} if method == "chat" else {}) | {name: "x" if is_number else 1})


@pytest.mark.parametrize("drafts", [{}, {"draft_model": LLAMA}], ids=["lookup", "model"])
def test_speculation_changes_no_reply(drafts):
    options = {"max_tokens": 200, "temperature": 0, "logit_bias": ENDLESS}
    if not drafts:
        options["grammar"] = 'root ::= "ebb and flow, "+'
    plain, guessed = (open_model(**how).generate(PROMPT, **options) for how in ({"max_draft": 0}, drafts))
    assert (plain.tokens, plain.drafted_tokens) == (guessed.tokens, 0)
    assert 0 < guessed.accepted_tokens <= guessed.drafted_tokens


# Batches


def test_a_batch_gives_in_order_what_each_would_alone():
    model, options = open_model(parallel=3, context_size=128), {"seed": 1, "max_tokens": 20, "stop": "e"}
    texts = [TEXT[i : i + 40 - i] for i in range(25)]
    want = [model.generate(text, **options).text for text in texts]
    assert len(set(want)) > 10
    for prompts in (texts, iter(texts), [model.tokenize(text) for text in texts]):
        assert [reply.text for reply in model.generate(prompts, **options)] == want
    chats = [texts[0], [{"role": "user", "content": texts[1]}]]
    assert [r.text for r in model.chat(chats, **options)] == [model.chat(c, **options).text for c in chats]
    assert model.generate([]) == model.chat([]) == []


def test_an_endless_batch_keeps_few_requests_in_flight(monkeypatch):
    model, counts = open_model(parallel=2), []
    spy(monkeypatch, "weft_request_new", lambda: counts.append(len(model._runtime.requests)))
    replies = model.generate(itertools.repeat(PROMPT), max_tokens=3, stream=True)
    assert len(list(itertools.islice(replies, 50))) == 50
    assert max(counts) == 4


def test_a_failure_in_a_batch_names_its_item_and_comes_after_the_results_before_it():
    model = open_model(context_size=20)
    replies = model.generate(["a", "b", [5] * 21, "c"], max_tokens=5, stream=True)
    assert len(list(itertools.islice(replies, 2))) == 2
    with pytest.raises(weft.ContextFullError, match="^item 2 of the batch: "):
        next(replies)
    with pytest.raises(TypeError, match="^item 1 of the batch: prompt must be a str"):
        model.generate(["a", None], max_tokens=1)
