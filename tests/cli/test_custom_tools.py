"""Custom tools, whose input is free text or follows a grammar, in chat completions and in responses."""

import pytest

import scripted_model
from agent_model import ANSWER, RESULT, TIDE, chat_tool, says
from serving import Server
from talker import asking

CHAT, RESPONSES = "/v1/chat/completions", "/v1/responses"
PATCH = {"type": "custom", "custom": {"name": "patch"}}
INPUT = "+one\n-two"


def test_a_round_trip_in_a_chat(server):
    body = asking("PATCH", tools=[chat_tool(TIDE), PATCH])
    (choice,) = server.post(CHAT, body)["choices"]
    (call,) = choice["message"]["tool_calls"]
    assert call == {"id": call["id"], "type": "custom", "custom": {"name": "patch", "input": INPUT}}
    assert choice["finish_reason"] == "tool_calls"
    deltas = [
        c for _, e in server.events(CHAT, body)[:-1] for c in e["choices"][0]["delta"].get("tool_calls", [])
    ]
    assert (deltas[0]["type"], deltas[0]["custom"]["name"]) == ("custom", "patch")
    assert "".join(delta["custom"]["input"] for delta in deltas) == INPUT

    body["messages"] += [choice["message"], says("tool", RESULT, tool_call_id=call["id"])]
    assert server.post(CHAT, body)["choices"][0]["message"]["content"] == ANSWER
    assert (
        '"name": "patch", "arguments": {"input": "+one\\n-two"}'
        in server.post("/apply-template", body)["prompt"]
    )


@pytest.mark.parametrize(
    "choice", [PATCH, {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [PATCH]}}]
)
def test_a_chosen_tool_follows_its_regex(server, choice):
    grammar = {"type": "grammar", "grammar": {"syntax": "regex", "definition": r'a"\\🦉\x01{2}'}}
    tool = {"type": "custom", "custom": {"name": "patch", "format": grammar}}
    body = asking("Hi", tools=[chat_tool(TIDE), tool], tool_choice=choice, parallel_tool_calls=False)
    (call,) = server.post(CHAT, body)["choices"][0]["message"]["tool_calls"]
    prompt = server.post("/apply-template", body)["prompt"]
    assert ("It must follow this regex grammar" in prompt, "pattern" in prompt) == (True, False)
    assert call["custom"]["input"] == 'a"\\🦉\x01\x01'


def calling(definition, **fields):
    tool = {
        "type": "custom",
        "name": "patch",
        "format": {"type": "grammar", "syntax": "lark", "definition": definition},
    }
    return {"input": "Hi", "tools": [tool], "tool_choice": "required", "parallel_tool_calls": False, **fields}


def test_a_cut_input_is_kept_as_far_as_it_came(server):
    whole = 'ab\x01"cd'
    body = calling(r'start: "ab\x01\"cd"', reasoning={"effort": "none"})
    n_tokens = server.post(RESPONSES, body)["usage"]["output_tokens"]
    seen = set()
    for limit in range(n_tokens - 30, n_tokens):
        events = [e for _, e in server.events(RESPONSES, body | {"max_output_tokens": limit})]
        text = events[-1]["response"]["output"][0].get("input", "")
        assert text == "".join(e["delta"] for e in events if e["type"].endswith("input.delta"))
        seen.add(text)
    assert seen == {whole[:n] for n in range(len(whole) + 1)}


DIFF = """
// A patch
start: begin hunk+ end
begin: "*** Begin" LF
end: "*** End" LF?

?hunk: "add " name LF line+   # a comment
    | "drop " name LF -> dropped
name: /(.+)/
line: "+" /(.*)/ LF -> line

%import common.LF
"""
SUM = """
start: term (("+" | "-") term)*
term.2: N ["%"] | "pi"i | ("a".."c")~2..3 | /x./si{2}
%import common.SIGNED_NUMBER -> N
%import common (WS_INLINE)
%ignore WS_INLINE
"""


@pytest.mark.parametrize(
    ("grammar", "valid", "invalid"),
    [
        (
            DIFF,
            ["*** Begin\nadd a.c\n+x\r\n+\ndrop b\n*** End", "*** Begin\ndrop b\n*** End\n"],
            ["*** Begin\n*** End", "*** Begin\nadd a\n*** End", "Begin\ndrop b\n*** End"],
        ),
        (
            SUM,
            ["1", " -1.5e3 % + Pi ", "ab-c a b", "x\nXy"],
            ["", "1 2", "1. 5", "a", "abca", "AB", "p i", "xy"],
        ),
    ],
)
def test_the_texts_of_a_lark_grammar(tmp_path, grammar, valid, invalid):
    """The model writes each text unless the grammar stops it."""
    scripts = {f"CUE{i}": [text] if text else [] for i, text in enumerate(valid + invalid)}
    with Server("-m", scripted_model.write(tmp_path / "m.gguf", "", scripts), "-c", 64) as server:
        for cue, text in zip(scripts, valid + invalid, strict=True):
            reply = server.post("/completion", {"prompt": cue, "guided_grammar": grammar, "n_predict": 2})
            assert ((reply["content"], reply["stop_type"]) == (text, "eos")) == (text in valid), text


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ('start: "(" start ")" | "x"', "line 1: start is recursive, which cannot be enforced; use a repeat"),
        ('start: "a"\n  | other', "line 2: other is not defined"),
        ('begin: "a"', "no rule named 'start'"),
        ('start: "a', "never closed"),
        ("start: /a/x", "only the flags i, s and u"),
        (r"start: /(a)\1/", "a backreference cannot be enforced"),
        ('start: "a"\n%json {}', "line 2: expected 'NAME:'"),
        ("start: r0\n" + "".join(f"r{i}: r{i + 1} r{i + 1}\n" for i in range(40)) + 'r40: "a"', "too large"),
    ],
)
def test_a_grammar_that_cannot_be_enforced_is_refused(server, definition, words):
    error = server.post(RESPONSES, calling(definition), status=400)["error"]
    assert error["param"] == "tools[0].format.definition"
    assert words in error["message"]
