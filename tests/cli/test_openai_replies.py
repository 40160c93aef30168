"""What OpenAI's routes make of a model's tokens, and of bad requests. The model is scripted."""

import json
from typing import Any

import pytest

import talker
from serving import Server
from talker import TIDE, asking

CHAT, PLAIN = "/v1/chat/completions", "/v1/completions"
CONTEXT = 768


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server("-m", talker.write(tmp_path_factory.mktemp("talker")), "-c", CONTEXT) as running:
        yield running


def chunks(server, body, path=CHAT):
    *events, last = (data for _, data in server.events(path, body))
    assert last == "[DONE]"
    assert len({event["id"] for event in events}) == 1
    return events


def join(whole, delta):
    """As OpenAI's clients do: strings are appended, and the items of a list are found by their index."""
    for name, value in delta.items():
        if isinstance(value, str):
            whole[name] = whole.get(name, "") + value
        elif isinstance(value, dict):
            join(whole.setdefault(name, {}), value)
        elif isinstance(value, list):
            items = whole.setdefault(name, [])
            for item in value:
                items += [{}] * (item["index"] == len(items))
                join(items[item["index"]], item)


def answer(server, body):
    """The message and the reason for its end, which must be the same streamed and not."""
    (choice,) = server.post(CHAT, body)["choices"]
    parts = [chunk["choices"][0] for chunk in chunks(server, body)]
    assert [part["finish_reason"] for part in parts] == [None] * (len(parts) - 1) + [choice["finish_reason"]]
    streamed: dict[str, Any] = {}
    for part in parts:
        join(streamed, part["delta"])
    message = {name: value for name, value in choice["message"].items() if value is not None}
    for version in (message, streamed):
        assert version.pop("role") == "assistant"
        calls = version.get("tool_calls", [])
        assert len({call.pop("id") for call in calls}) == len(calls)
    assert streamed == message
    return message, choice["finish_reason"]


@pytest.mark.parametrize(
    ("cue", "fields", "text", "reason"),
    [
        ("Hi", {}, "Hello there, friend.", "stop"),
        ("", {}, "Hello there, friend.", "stop"),
        ("Hi", {"max_tokens": 2}, "Hello there,", "length"),
        ("Hi", {"max_tokens": 9, "max_completion_tokens": 1}, "Hello", "length"),
        ("Hi", {"n_predict": 0}, "", "length"),
        ("Hi", {"max_tokens": 10**12}, "Hello there, friend.", "stop"),
        ("Hi", {"max_tokens": -1, "stop": [], "grammar": "", "seed": None}, "Hello there, friend.", "stop"),
        ("Hi", {"stop": "Hel"}, "", "stop"),
        ("BEES", {"stop": ["Bee:"]}, " Beehive ", "stop"),
        ("BEES", {"stop": ["Bee:"], "max_tokens": 5}, " Beehive ", "stop"),
        ("BEES", {"stop": ["Bee:"], "max_tokens": 4}, " Beehive Bee", "length"),
        ("BEES", {"stop": ["", "buzz", "iv"]}, " Beeh", "stop"),
        ("UNDECIDED", {"stop": ["Bee:"]}, " Beehive Be", "stop"),
        ("OWL", {}, "🦉", "stop"),
        ("OWL", {"stop": "🦉"}, "", "stop"),
        ("OWL", {"max_tokens": 3}, "\ufffd", "length"),
        ("GARBLED", {}, "a\ufffdb\ufffd", "stop"),
    ],
)
def test_the_text_and_its_end(server, cue, fields, text, reason):
    assert answer(server, asking(cue, **fields)) == ({"content": text}, reason)
    plain = {"prompt": cue, **fields}
    (whole,) = server.post(PLAIN, plain)["choices"]
    parts = [chunk["choices"][0] for chunk in chunks(server, plain, PLAIN)]
    assert (whole["text"], whole["finish_reason"]) == (text, reason)
    assert ("".join(part["text"] for part in parts), parts[-1]["finish_reason"]) == (text, reason)


def test_text_is_held_only_while_it_may_begin_a_stop_string(server):
    parts = chunks(server, {"prompt": "BEES", "stop": "Bee:"}, PLAIN)
    assert [part["choices"][0]["text"] for part in parts] == [" ", "Beehive", " ", ""]


def test_a_final_assistant_message_is_continued(server):
    body = asking("Hi")
    body["messages"].append({"role": "assistant", "content": [{"type": "text", "text": "Hello there,"}]})
    assert answer(server, body) == ({"content": " friend."}, "stop")


def test_reasoning(server):
    apart, tagged = {"reasoning_content": "Let me see"}, "<think>\nLet me see\n</think>\n\nForty-two"
    assert answer(server, asking("THINK"))[0] == apart | {"content": "Forty-two"}
    assert answer(server, asking("THINK", reasoning_format="none"))[0] == {"content": tagged}
    assert answer(server, asking("THINK", reasoning_format="deepseek-legacy"))[0] == apart | {
        "content": tagged
    }
    assert answer(server, asking("THINK", max_tokens=3))[0] == {"reasoning_content": "Let", "content": ""}
    assert answer(server, asking("THINK", reasoning_budget_tokens=2))[0]["reasoning_content"] == "Let"
    assert "reasoning_content" not in answer(server, asking("THINK", reasoning_effort="none"))[0]
    assert server.post(CHAT, asking("THINK"))["usage"]["completion_tokens_details"] == {"reasoning_tokens": 5}


def test_usage_timings_and_progress(server):
    text = "z" * 300
    n_prompt = 3 + len(f"user\n{text}\nassistant\n")
    options = {"stream_options": {"include_usage": True}, "return_progress": True}
    *parts, last = chunks(server, asking(text, cache_salt="new", **options))
    assert [part["usage"] for part in parts] == [None] * len(parts)
    assert last["choices"] == []
    usage, timings = last["usage"], last["timings"]
    assert (usage["prompt_tokens"], usage["completion_tokens"]) == (n_prompt, 4)
    assert (usage["total_tokens"], usage["prompt_tokens_details"]) == (n_prompt + 4, {"cached_tokens": 0})
    assert (timings["cache_n"], timings["prompt_n"], timings["predicted_n"]) == (0, n_prompt, 4)
    progress = [part["prompt_progress"] for part in parts if "prompt_progress" in part]
    assert (progress[-1]["total"], progress[-1]["processed"]) == (n_prompt, n_prompt)

    again = server.post(CHAT, asking(text, cache_salt="new"))
    n_cached = again["usage"]["prompt_tokens_details"]["cached_tokens"]
    assert n_cached == again["timings"]["cache_n"] == n_prompt - again["timings"]["prompt_n"] >= 256
    assert all("timings" in chunk for chunk in chunks(server, asking("Hi", timings_per_token=True)))
    assert not any("usage" in chunk or "prompt_progress" in chunk for chunk in chunks(server, asking("Hi")))


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_is_never_cut(server, stream):
    text = "The locker code is 5190." + " pebble" * 1000
    error = server.post(CHAT, asking(text, stream=stream), status=400)["error"]
    assert (error["code"], error["param"], error["n_ctx"]) == ("context_length_exceeded", "messages", CONTEXT)
    assert error["n_prompt_tokens"] > 7000
    for words in ("exceeds the available context size", str(CONTEXT), str(error["n_prompt_tokens"])):
        assert words in error["message"]


def test_a_full_context_ends_with_length(server):
    reply = server.post(PLAIN, {"prompt": "z" * (CONTEXT - 1), "max_tokens": 100})
    assert (reply["choices"][0]["text"], reply["choices"][0]["finish_reason"]) == ("Hello there,", "length")


def test_several_prompts_and_choices(server):
    body = {"prompt": ["OWL", ["UNDECIDED"]], "n": 2, "echo": True}
    reply = server.post(PLAIN, body)
    texts = ["OWL🦉"] * 2 + ["UNDECIDED Beehive Be"] * 2
    assert [(choice["index"], choice["text"]) for choice in reply["choices"]] == list(enumerate(texts))
    assert (reply["usage"]["prompt_tokens"], reply["usage"]["completion_tokens"]) == (2, 2 * 5 + 2 * 4)
    streamed = [""] * 4
    for chunk in chunks(server, body, PLAIN):
        streamed[chunk["choices"][0]["index"]] += chunk["choices"][0]["text"]
    assert streamed == texts


def test_logprobs_name_the_parts_of_a_character(server):
    scores = server.post(CHAT, asking("OWL", logprobs=True))["choices"][0]["logprobs"]["content"]
    assert [(score["token"], *score["bytes"]) for score in scores] == [("\ufffd", b) for b in "🦉".encode()]
    table = server.post(PLAIN, {"prompt": "é OWL", "logprobs": 0, "echo": True})["choices"][0]["logprobs"]
    assert table["tokens"][:5] == ["bytes:\\xc3", "bytes:\\xa9", " ", "OWL", "bytes:\\xf0"]
    assert table["text_offset"][2:5] == [1, 2, 5]


def test_forms(server):
    def content(cue, **fields):
        return answer(server, asking(cue, temperature=0, **fields))[0]["content"]

    schema = {"properties": {"ok": {"const": "é"}}, "required": ["ok"], "type": "object"}
    for fields in (
        {"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}},
        {"response_format": {"type": "json_object", "schema": schema}},
        {"json_schema": schema},
    ):
        assert json.loads(content("Hi", **fields)) == {"ok": "é"}
    assert isinstance(json.loads(content("Hi", response_format={"type": "json_object"})), dict)
    assert content("CITY", response_format={"type": "json_object"}) == '{"name":"Brest","people":139000}'
    assert content("Hi", grammar='root ::= "]0"') == "]0"
    assert answer(server, asking("THINK", grammar='root ::= "]0"'))[0]["reasoning_content"] == "Let me see"


def function(name, parameters, **more):
    return {"type": "function", "function": {"name": name, "parameters": parameters, **more}}


def test_tool_arguments_are_a_string_that_holds_json(server):
    message, reason = answer(server, asking("When is high tide in Brest?", tools=[TIDE]))
    brest = {"type": "function", "function": {"name": "tide", "arguments": '{"port":"Brest"}'}}
    assert (message, reason) == ({"tool_calls": [brest]}, "tool_calls")
    calls = answer(server, asking("BOTH", tools=[TIDE]))[0]["tool_calls"]
    assert [json.loads(call["function"]["arguments"])["port"] for call in calls] == ["Brest", "Cork"]
    assert answer(server, asking("Brest?", tools=[TIDE], max_tokens=6))[1] == "length"


def test_awkward_schemas_are_enforced(server):
    long = {"type": "object", "properties": {"a": {"type": "string", "maxLength": 300000}}, "required": ["a"]}
    tools = [function("idle", {"type": "object", "properties": {}}), function("note", long)]
    for name, arguments in (("idle", {}), ("note", {"a": "Hello there, friend."})):
        forced = {"type": "function", "function": {"name": name}}
        (call,) = answer(server, asking("Hi", tools=tools, tool_choice=forced, temperature=0))[0][
            "tool_calls"
        ]
        assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == (name, arguments)


BROKEN = {"type": "object", "properties": {"code": {"type": "string", "pattern": "(ab"}}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"messages": None}, "messages", "required"),
        ({"messages": []}, "messages", "at least one"),
        ({"messages": "Hi"}, "messages", "an array"),
        ({"messages": [{"content": "Hi"}]}, "messages[0].role", "a string"),
        ({"messages": [{"role": "user", "text": "Hi"}]}, "messages[0].text", "not a field"),
        ({"messages": [{"role": "user", "content": 5}]}, "messages[0].content", "a string"),
        ({"messages": [{"role": "user", "content": [IMAGE]}]}, "messages[0].content[0]", "image_url"),
        ({"modalities": ["text", "audio"]}, "modalities[1]", "audio"),
        ({"functions": [TIDE["function"]]}, "functions", "tools"),
        ({"temperature": "hot"}, "temperature", "a number"),
        ({"top_p": 1.5}, "top_p", "at most 1"),
        ({"n": 0}, "n", "at least 1"),
        ({"max_tokens": 1.5}, "max_tokens", "whole"),
        ({"stop": ["a", 1]}, "stop[1]", "a string"),
        ({"stream": "yes"}, "stream", "true or false"),
        ({"logprobs": False, "top_logprobs": 2}, "top_logprobs", "logprobs"),
        ({"logit_bias": {"99999": 1}}, "logit_bias.99999", "vocabulary"),
        ({"logit_bias": [[1, True]]}, "logit_bias[0][1]", "a number or false"),
        ({"logit_bias": [[1]]}, "logit_bias[0]", "its bias"),
        ({"chat_template_kwargs": "{}"}, "chat_template_kwargs", "an object"),
        ({"response_format": {"type": "xml"}}, "response_format.type", "json_schema"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema", "required"),
        ({"json_schema": BROKEN}, "json_schema", "'pattern' at #/properties/code"),
        (
            {"response_format": {"type": "json_schema", "json_schema": {"schema": BROKEN}}},
            "response_format.json_schema.schema",
            "'pattern' at #/properties/code",
        ),
        (
            {"tools": [function("f", BROKEN, strict=True)]},
            "tools[0].function.parameters",
            "'pattern' at #/properties/code",
        ),
        ({"grammar": "root ::= missing"}, "grammar", "missing"),
        ({"grammar": 'root ::= "a"', "json_schema": {}}, "grammar", "json_schema"),
        ({"json_schema": {}, "ignore_eos": True}, "ignore_eos", "ending"),
        ({"lora": [{"id": 0, "scale": 1}]}, "lora", "not supported"),
        ({"prompt": None}, "prompt", "required"),
        ({"prompt": []}, "prompt", "empty"),
        ({"prompt": ["a", {}]}, "prompt[1]", "a string or an array"),
        ({"prompt": [1, -1]}, "prompt[1]", "vocabulary"),
        ({"prompt": ["a"] * 65, "n": 2}, "prompt", "at most 128"),
        ({"prompt": "a", "suffix": "b"}, "suffix", "/infill"),
        ({"prompt": "a", "best_of": 2}, "best_of", "not supported"),
    ],
)
def test_a_refusal_names_the_field(server, fields, param, words):
    path, body = (PLAIN, fields) if "prompt" in fields else (CHAT, asking("Hi") | fields)
    error = server.post(path, {"stream": True} | body, status=400)["error"]
    assert (error["type"], error["param"]) == ("invalid_request_error", param)
    assert words in error["message"]


def test_any_model_name_is_served_and_hints_are_logged_once(server):
    for _ in range(2):
        reply = server.post("/chat/completions", asking("Hi", model="gpt-5", service_tier="flex", top_k=1))
        assert reply["choices"][0]["message"]["content"] == "Hello there, friend."
    assert server.log.count("service_tier") == 1
    assert "top_k" not in server.log
    (listed,) = server.get("/v1/models")["data"]
    assert (listed["id"], listed["meta"]["n_ctx"]) == (reply["model"], CONTEXT)
    assert server.get("/v1/models/some/name") == listed


def test_flags_are_the_defaults(tmp_path):
    flags = ("-n", 2, "-r", "hive", "--reasoning-format", "none")
    with Server("-m", talker.write(tmp_path), "-c", CONTEXT, *flags) as server:
        assert answer(server, asking("Hi")) == ({"content": "Hello there,"}, "length")
        assert answer(server, asking("BEES")) == ({"content": " Bee"}, "stop")
        assert answer(server, asking("BEES", stop=":", max_tokens=9)) == ({"content": " Beehive Bee"}, "stop")
        assert answer(server, asking("THINK", max_tokens=3))[0] == {"content": "<think>\nLet"}


def test_a_model_that_generates_does_not_embed_or_rerank(server):
    assert "--pooling" in server.post("/v1/embeddings", {"input": "a"}, status=400)["error"]["message"]
    error = server.post("/v1/rerank", {"query": "a", "documents": ["b"]}, status=400)["error"]
    assert "no classifier" in error["message"]
