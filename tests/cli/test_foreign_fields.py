"""The fields of other servers are understood or refused, in every API that generates."""

import json
from typing import Any

import pytest

import agent_model
from agent_model import says
from serving import Server
from talker import asking

CHAT, HELLO = "/v1/chat/completions", "Hello there, friend."
CALM = {"const": "calm"}
ROUTES = {
    CHAT: (asking("Hi"), lambda r: r["choices"][0]["message"]["content"]),
    "/v1/completions": ({"prompt": "Hi"}, lambda r: r["choices"][0]["text"]),
    "/completion": ({"prompt": "Hi"}, lambda r: r["content"]),
    "/v1/messages": (asking("Hi"), lambda r: r["content"][-1]["text"]),
    "/v1/responses": ({"input": "Hi"}, lambda r: r["output"][-1]["content"][0]["text"]),
}


def answers(server, fields):
    fields = fields | {"reasoning_effort": "none"}  # or it may reason, where its script is ruled out
    return {text(server.post(path, body | fields)) for path, (body, text) in ROUTES.items()}


@pytest.mark.parametrize(
    ("fields", "want"),
    [
        ({"guided_json": CALM}, '"calm"'),
        ({"guided_json": json.dumps(CALM)}, '"calm"'),
        ({"guided_json": {"name": "n", "strict": True, "schema": CALM}}, '"calm"'),
        ({"json_schema": json.dumps({"name": "n", "schema": CALM})}, '"calm"'),
        ({"structured_outputs": {"json": CALM, "regex": None, "json_object": False}}, '"calm"'),
        ({"format": CALM}, '"calm"'),
        ({"grammar": {"type": "json", "value": CALM}}, '"calm"'),
        ({"response_format": {"type": "json_object", "value": CALM}}, '"calm"'),
        ({"guided_json": CALM, "json_schema": CALM, "response_format": {"type": "json_object"}}, '"calm"'),
        ({"extra_body": {"nvext": {"guided_json": CALM}}}, '"calm"'),
        ({"guided_regex": r"a\.é{2}\n\""}, 'a.éé\n"'),
        ({"regex": "x|Hello"}, "Hello"),
        ({"structured_outputs": {"regex": "^b{3}$"}}, "bbb"),
        ({"response_format": {"type": "regex", "pattern": "c"}}, "c"),
        ({"guided_choice": ["(a|b)*\\"]}, "(a|b)*\\"),
        ({"structured_outputs": {"choice": ["no", "Hello"]}}, "Hello"),
        ({"guided_grammar": 'root ::= "sea"'}, "sea"),
        ({"guided_grammar": 'start: "s" E "a"\nE: /e/'}, "sea"),
        ({"ebnf": 'root ::= "sea"'}, "sea"),
        ({"structured_outputs": {"grammar": 'root ::= "sea"'}}, "sea"),
        ({"options": {"num_predict": 1, "num_ctx": 8192}}, "Hello"),
        ({"max_new_tokens": 2}, "Hello there,"),
        ({"stop_sequences": [" fr"]}, "Hello there,"),
        ({"temperature": 1000, "top_k": 0, "min_p": 0, "do_sample": False}, HELLO),
        ({"temperature": 1000, "top_k": 0, "min_p": 0, "samplers": ["top_k", "infill"]}, HELLO),
    ],
)
def test_a_field_is_honoured(server, fields, want):
    assert answers(server, fields) == {want}


@pytest.mark.parametrize("fields", [{"format": "json"}, {"structured_outputs": {"json_object": True}}])
def test_any_object(server, fields):
    assert {type(json.loads(text)) for text in answers(server, fields)} == {dict}


def test_values_that_ask_for_what_weft_does_anyway(server):
    (end,) = server.post("/tokenize", {"content": "<|im_end|>"})["tokens"]
    fields: dict[str, Any] = {
        "mirostat": 0,
        "mirostat_tau": 5,
        "xtc_probability": 0.0,
        "top_n_sigma": -1,
        "tfs_z": 1,
    }
    fields |= {"min_tokens": 0, "stop_token_ids": [end], "bad_words": [], "skip_special_tokens": True}
    fields |= {"use_beam_search": False, "format": "", "guided_regex": "", "structured_outputs": {}, "n": 1}
    assert answers(server, fields | {"samplers": "edskypmxt"}) == {HELLO}
    assert answers(server, {"samplers": ["temperature", "top_k"], "temperature": 1}) == {HELLO}
    fixed = {"prompt": "Hi", "min_tokens": 9, "max_tokens": 9, "ignore_eos": True}
    assert server.post("/v1/completions", fixed)["usage"]["completion_tokens"] == 9


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"mirostat": 2}, "mirostat: is not supported with this value; use 'temperature'"),
        ({"options": {"mirostat": 1}}, "mirostat: is not"),
        ({"xtc_probability": 0.5}, "xtc_probability: is not"),
        ({"dynatemp_range": 0.5}, "dynatemp_range: is not"),
        ({"bad_words": ["a"]}, "'logit_bias'"),
        ({"allowed_token_ids": [5]}, "'logit_bias'"),
        (
            {"min_tokens": 5},
            "min_tokens: is not supported above 0; for a reply of a fixed length, use 'ignore_eos'",
        ),
        ({"stop_token_ids": [40]}, "stop_token_ids[0]: is not a token that ends"),
        ({"skip_special_tokens": False}, "skip_special_tokens: is not"),
        ({"prompt_logprobs": 0}, "'echo'"),
        ({"truncate_prompt_tokens": 5}, "shorten the prompt"),
        ({"best_of": 2}, "best_of: is not"),
        ({"images": ["AAAA"]}, "only text"),
        ({"samplers": ["temperature", "min_p"], "temperature": 2, "min_p": 0.1}, "must keep the order"),
        ({"structured_outputs": {"structural_tag": "{}"}}, "structured_outputs.structural_tag: is not"),
        ({"structured_outputs": "a"}, "structured_outputs: must be an object"),
        ({"guided_json": "{"}, "guided_json: "),
        ({"guided_regex": "a)|(b"}, "guided_regex: a ) has no ("),
        ({"guided_regex": "a^"}, "no text matches"),
        ({"guided_choice": []}, "guided_choice: must not be empty"),
        ({"guided_json": CALM, "guided_regex": "a"}, "guided_regex: cannot be given with 'guided_json'"),
        ({"format": "yaml"}, 'format: must be "text" or "json"'),
        (
            {"response_format": {"type": "json_object", "json_schema": CALM}},
            "json_schema.schema: is required",
        ),
    ],
)
def test_a_field_is_refused(server, fields, words):
    for path, (body, _) in ROUTES.items():
        assert words in server.post(path, body | fields, status=400)["error"]["message"]


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/completion", {"system": "Be brief."}),
        (CHAT, {"echo": True}),
        ("/v1/messages", {"n": 2}),
        ("/v1/responses", {"n": 2}),
    ],
)
def test_a_field_of_another_route_is_refused(server, path, fields):
    message = server.post(path, ROUTES[path][0] | fields, status=400)["error"]["message"]
    assert message.startswith(f"{next(iter(fields))}: is not supported")


@pytest.mark.parametrize(
    ("fields", "start"),
    [
        ({"enable_thinking": False}, "thinking: False\n<"),
        ({"think": False}, "thinking: False\n<"),
        ({"thinking": {"type": "disabled"}, "output_config": {"effort": "low"}}, "thinking: False\n<"),
        ({"reasoning": {"enabled": True}}, "thinking: True\n<"),
        ({"reasoning": {"effort": "low"}}, "thinking: True\neffort: low\n<"),
        ({"think": "high"}, "thinking: True\neffort: high\n<"),
    ],
)
def test_switches_for_reasoning(server, fields, start):
    assert server.post("/apply-template", asking("Hi", **fields))["prompt"].startswith(start)


def test_a_budget_for_reasoning(server):
    reply = server.post(CHAT, asking("THINK", thinking_token_budget=3))
    assert reply["choices"][0]["message"]["reasoning_content"] == "Let me"


def test_special_tokens_can_be_left_out(tmp_path):
    with Server("-m", agent_model.write(tmp_path, adds_bos=True), "-c", 64) as server:
        bodies = [{"prompt": "Hi", "add_special_tokens": adds} for adds in (None, False)]
        assert [server.post("/completion", body)["tokens_evaluated"] for body in bodies] == [3, 2]


def test_vllms_request_to_tokenize(server):
    assert (
        server.post("/tokenize", {"prompt": "Hi"})
        == server.post("/tokenize", {"content": "Hi"})
        != {"tokens": []}
    )
    assert "/apply-template" in server.post("/tokenize", asking("Hi"), status=400)["error"]["message"]


def test_a_salt_divides_the_cache(server):
    def n_cached(path, salt):
        body = (
            {"input": "salted " * 30} if "responses" in path else {"messages": [says("user", "salted " * 30)]}
        )
        usage = server.post(path, body | {"cache_salt": salt})["usage"]
        details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
        return details["cached_tokens"] if details else usage["cache_read_input_tokens"]

    for path in (CHAT, "/v1/messages", "/v1/responses"):
        assert n_cached(path, path) == n_cached(path, path + "2") == 0
        assert n_cached(path, path) > 200
