"""/v1/messages over plain HTTP."""

import itertools

import pytest

import agent_model
from agent_model import ANSWER, QUESTION, RESULT, THOUGHT, TIDE, anthropic_tool, chat_call, chat_tool, says
from serving import Server

PATH = "/v1/messages?beta=true"
TOOLS = [anthropic_tool(TIDE)]
BILLING = "x-anthropic-billing-header: cc_version=2.1.101.e51; cc_entrypoint=cli; cch=a5145;"


def asking(content, **fields):
    return {"model": "claude", "max_tokens": 32000, "messages": [says("user", content)], **fields}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def test_a_message(server):
    message = server.post(PATH, asking("THINK"))
    thinking, answer = message["content"]
    assert (thinking["type"], thinking["thinking"], answer) == ("thinking", "Let me see", text("Forty-two"))
    assert (message["type"], message["role"], message["stop_reason"]) == ("message", "assistant", "end_turn")
    usage = message["usage"]
    counted = server.post("/v1/messages/count_tokens?beta=true", {"messages": [says("user", "THINK")]})
    assert counted == {"input_tokens": usage["input_tokens"] + usage["cache_read_input_tokens"]}
    assert usage["output_tokens"] == 11


def test_the_order_of_events(server):
    first = server.post(PATH, asking(QUESTION, tools=TOOLS))
    events = server.events(PATH, asking(QUESTION, tools=TOOLS))
    assert all(name == e["type"] for name, e in events)
    steps = [(e.get("delta", {}).get("type", name), e.get("index")) for name, e in events if name != "ping"]
    assert [step for step, _ in itertools.groupby(steps)] == [
        ("message_start", None),
        *(
            ("content_block_start", 0),
            ("thinking_delta", 0),
            ("signature_delta", 0),
            ("content_block_stop", 0),
        ),
        *(("content_block_start", 1), ("input_json_delta", 1), ("content_block_stop", 1)),
        *(("message_delta", None), ("message_stop", None)),
    ]
    deltas = [e["delta"] for name, e in events if name == "content_block_delta"]
    assert "".join(d.get("thinking", "") for d in deltas) == THOUGHT
    assert "".join(d.get("partial_json", "") for d in deltas) == '{"port":"Brest"}'
    assert first["content"][1]["input"] == {"port": "Brest"}
    assert events[-2][1]["delta"]["stop_reason"] == first["stop_reason"] == "tool_use"
    assert events[0][1]["message"]["usage"]["input_tokens"] == events[-2][1]["usage"]["input_tokens"] == 1


@pytest.mark.parametrize(
    ("body", "content", "reason", "sequence"),
    [
        (asking("BEES", stop_sequences=["Bee:"]), " Beehive ", "stop_sequence", "Bee:"),
        (asking("Hi", max_tokens=2), "Hello there,", "max_tokens", None),
        (asking("OWL"), "🦉", "end_turn", None),
        (
            asking("", messages=[says("user", "Hi"), says("assistant", "Hello")]),
            " there, friend.",
            "end_turn",
            None,
        ),
        (
            asking("Hi", output_config={"format": {"type": "json_schema", "schema": {"const": "calm"}}}),
            '"calm"',
            "end_turn",
            None,
        ),
    ],
)
def test_how_a_reply_ends(server, body, content, reason, sequence):
    message = server.post(PATH, body)
    assert message["content"] == [text(content)]
    assert (message["stop_reason"], message["stop_sequence"]) == (reason, sequence)
    assert server.events(PATH, body)[-2][1]["delta"] == {"stop_reason": reason, "stop_sequence": sequence}


@pytest.mark.parametrize(
    ("cue", "choice", "n_calls"),
    [
        ("BOTH", {"type": "auto"}, 2),
        ("BOTH", {"type": "auto", "disable_parallel_tool_use": True}, 1),
        ("BOTH", {"type": "none"}, 0),
        ("Hi", {"type": "any"}, 1),
        ("Hi", {"type": "tool", "name": "tide"}, 1),
    ],
)
def test_tool_choice(server, cue, choice, n_calls):
    content = server.post(PATH, asking(cue, tools=TOOLS, tool_choice=choice, max_tokens=100))["content"]
    assert [block["name"] for block in content if block["type"] == "tool_use"] == ["tide"] * n_calls


@pytest.mark.parametrize("kind", ["text_editor_20250728", "memory_20250818", "bash_20250124"])
def test_a_tool_that_anthropic_defines_is_offered(server, kind):
    tools, choice = [{"type": kind, "name": "own"}], {"type": "any", "disable_parallel_tool_use": True}
    (use,) = server.post(PATH, asking("VIEW", tools=tools, tool_choice=choice))["content"]
    assert use["name"] == "own"
    assert (use["input"] == {"command": "view", "path": "/a"}) == ("bash" not in kind)
    assert use["input"]["command"] == "view"


def test_a_call_that_is_cut_has_no_input(server):
    message = server.post(PATH, asking("BOTH", tools=TOOLS, max_tokens=6))
    assert (message["stop_reason"], message["content"][0]["input"]) == ("max_tokens", {})


def test_a_full_context_is_told_from_max_tokens(agent_file):
    with Server("-m", agent_file, "-c", 64) as server:
        room = 65 - server.post("/v1/messages/count_tokens", asking("Hi"))["input_tokens"]
        for limit, reason in ((room, "max_tokens"), (room + 1, "model_context_window_exceeded")):
            body = asking("Hi", max_tokens=limit, ignore_eos=True)
            assert server.post(PATH, body)["stop_reason"] == reason
            assert server.events(PATH, body)[-2][1]["delta"]["stop_reason"] == reason


def test_a_long_number_in_a_call_keeps_its_digits(server):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    (use,) = server.post(PATH, asking("HUGE", tools=[{"name": "count", "input_schema": schema}]))["content"]
    assert use["input"] == {"n": 12345678901234567891}


def test_a_budget_ends_the_thinking(server):
    message = server.post(PATH, asking("THINK", thinking={"type": "enabled", "budget_tokens": 3}))
    assert message["content"][0]["thinking"] == "Let me"


def test_what_claude_code_sends(server):
    cached = {"cache_control": {"type": "ephemeral"}}
    calls = [chat_call(name, "tide", f'{{"port": "{name}"}}') for name in ("Cork", "Ys")]
    chat = {
        "messages": [
            *(says("system", "Be brief.\nBe right."), says("user", "Notes\nGo")),
            says("assistant", "Looking.", reasoning_content="Hm", tool_calls=calls),
            *(says("tool", RESULT, tool_call_id="Cork"), says("tool", "Error:\nSunk", tool_call_id="Ys")),
            *(says("user", "So?"), says("system", "Time is short.")),
        ],
        "tools": [chat_tool(TIDE)],
        "reasoning_effort": "high",
    }
    uses = [
        {"type": "tool_use", "id": name, "name": "tide", "input": {"port": name}} for name in ("Cork", "Ys")
    ]
    results = [
        {"type": "tool_result", "tool_use_id": "Cork", "content": [text(RESULT)]},
        {"type": "tool_result", "tool_use_id": "Ys", "content": "Sunk", "is_error": True},
    ]
    thoughts = [{"type": "redacted_thinking", "data": "x"}, {"type": "thinking", "thinking": "Hm"}]
    body = {
        "system": [text(BILLING), text("Be brief.", **cached), text("Be right.")],
        "messages": [
            says("user", [text("Notes"), text("Go", **cached)]),
            says("assistant", [*thoughts, text("Looking."), *uses]),
            *(says("user", [text("So?"), *results]), says("system", "Time is short.")),
        ],
        "tools": [TOOLS[0] | cached, {"type": "web_search_20250305", "name": "web_search"}],
        "thinking": {"type": "adaptive"},
        "output_config": {"effort": "high"},
        "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
        "metadata": {"user_id": "u"},
    }
    assert agent_model.assert_same_prompt(server, chat, PATH, body)["content"] == [text(ANSWER)]
    assert "tools of the type 'web_search_20250305' are skipped" in server.log


@pytest.mark.parametrize(("kind", "is_on"), [("enabled", True), ("disabled", False), ("adaptive", None)])
def test_the_switch_for_thinking(server, kind, is_on):
    variables = {} if is_on is None else {"enable_thinking": is_on}
    chat = {"messages": [says("user", kind)], "chat_template_kwargs": variables}
    agent_model.assert_same_prompt(server, chat, PATH, asking(kind, thinking={"type": kind}))


@pytest.mark.parametrize(
    ("system", "kept"),
    [
        ([text(BILLING)], None),
        (f"{BILLING}\nOne; a=b;", "One; a=b;"),
        (f"{BILLING}Two.", "Two."),
        ([text("x-anthropic-billing-header: of another form"), text("Three")], "Three"),
        ([text("Four"), text(BILLING)], f"Four\n{BILLING}"),
    ],
)
def test_only_a_leading_billing_header_is_left_out(server, system, kept):
    messages = [says("system", kept)] * bool(kept) + [says("user", "Billed")]
    agent_model.assert_same_prompt(server, {"messages": messages}, PATH, asking("Billed", system=system))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "messages: is required"),
        (asking("", messages=[]), "messages: must have at least one"),
        (asking(3), "messages[0].content: must be a string or an array"),
        (asking([{"type": "image"}]), 'messages[0].content[0]: has the type "image"'),
        (
            asking("Hi", thread={"type": "continue", "previous_message_id": "m"}),
            "send the whole conversation",
        ),
        (asking([{"type": "tool_result"}]), "messages[0].content[0].tool_use_id: is required"),
        (asking("Hi", stop_sequences=[1]), "stop_sequences[0]: must be a string"),
        (asking("Hi", thinking={"type": "enabled", "budget_tokens": "x"}), "thinking.budget_tokens: must be"),
        (asking("Hi", tools=[{"name": "f", "input_schema": 1}]), "tools[0].input_schema: must be an object"),
        (asking("Hi", tools=TOOLS, tool_choice={"type": "tool", "name": "f"}), "tool_choice.name: is 'f'"),
        (asking("pebble " * 400), "prompt is too long: 2819 tokens > 2048 maximum"),
        (asking("pebble " * 400), "exceeds the available context size"),
        (b"{", "not JSON"),
    ],
)
def test_refusals(server, body, words):
    reply = server.post(PATH, body, status=400)
    assert (reply["type"], reply["error"]["type"]) == ("error", "invalid_request_error")
    assert words in reply["error"]["message"]


def test_the_key(agent_file):
    with Server("-m", agent_file, "-c", 64, "--api-key", "sesame") as server:
        assert server.post(PATH, asking("Hi"), status=401)["error"]["type"] == "authentication_error"
        assert server.post(PATH, asking("Hi"), headers={"x-api-key": "sesame"})["stop_reason"] == "end_turn"
