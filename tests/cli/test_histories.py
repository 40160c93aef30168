"""What Anthropic's API and the Responses API accept in a history reaches the model."""

import pytest

import agent_model
from agent_model import TIDE, anthropic_tool, chat_call, chat_tool, responses_tool, says

IMAGE_NOTE = "[An image was left out here, because this model reads only text.]"
MOON = {"name": "moon"}


def text(words):
    return {"type": "text", "text": words}


def block(kind, **members):
    return {"type": kind, **members}


def called(name, arguments, result):
    calling = says("assistant", None, tool_calls=[chat_call("c", name, arguments)])
    return [says("user", "Go"), calling, says("tool", result, tool_call_id="c")]


def result(content, **more):
    use = block("tool_use", id="c", name="tide", input={})
    given = block("tool_result", tool_use_id="c", content=content, **more)
    return [says("user", "Go"), says("assistant", [use]), says("user", [given])]


FOUND = block("search_result", title="Tides", source="almanac", content=[text("One"), text("Two")])
PICTURE = block("image", source={"type": "url", "url": "x"})


@pytest.mark.parametrize(
    ("given", "want"),
    [
        (result("Sunk", is_error=True), called("tide", "{}", "Error:\nSunk")),
        (result(None, status="failed"), called("tide", "{}", "Error:")),
        (result("Afloat", is_error=False), called("tide", "{}", "Afloat")),
        (result([FOUND]), called("tide", "{}", "Title: Tides\nSource: almanac\nOne\nTwo")),
        (
            result([block("browser_state", tabs=[])]),
            called("tide", "{}", '{"type": "browser_state", "tabs": []}'),
        ),
        (
            [says("user", [FOUND, text("So?")])],
            [says("user", "Title: Tides\nSource: almanac\nOne\nTwo\nSo?")],
        ),
        (
            [
                says(
                    "user", [block("document", title="Log", context="Old", source=block("text", data="Calm"))]
                )
            ],
            [says("user", "Title: Log\nContext: Old\nCalm")],
        ),
        (
            [
                says(
                    "user",
                    [block("document", source=block("content", content=c)) for c in ("A", [text("B")])],
                )
            ],
            [says("user", "A\nB")],
        ),
        (
            [
                says("user", [PICTURE]),
                says("assistant", [block("fallback"), text("A gull")]),
                says("user", "So?"),
            ],
            [says("user", IMAGE_NOTE), says("assistant", "A gull"), says("user", "So?")],
        ),
        (
            [
                says("user", "Long"),
                says("assistant", [block("compaction", content="Short"), text("Yes")]),
                says("user", "So?"),
            ],
            [says("user", "Short"), says("assistant", "Yes"), says("user", "So?")],
        ),
        (
            [
                *(
                    says("user", "A"),
                    says("system", "Gone", clear_at="next_user_message"),
                    says("assistant", "B"),
                ),
                *(says("user", "C"), says("system", "Kept", clear_at="next_user_message")),
            ],
            [says("user", "A"), says("assistant", "B"), says("user", "C"), says("system", "Kept")],
        ),
    ],
)
def test_anthropics_blocks(server, given, want):
    agent_model.assert_same_prompt(
        server, {"messages": want}, "/v1/messages", {"messages": given, "max_tokens": 1}
    )


def test_anthropics_changes_of_tools_and_effort(server):
    tide = anthropic_tool(TIDE) | {"input_examples": [{"port": "Ys"}]}
    changes = [
        block("tool_removal", tool=block("tool_reference", name="moon")),
        block("tool_addition", tool=block("tool_definition", definition=tide)),
    ]
    messages = [
        says("user", "Go"),
        says("system", changes),
        {"role": "system", "output_config": {"effort": "low"}},
    ]
    shown = TIDE | {"description": TIDE["description"] + '\nExamples of input: [{"port": "Ys"}]'}
    chat = {"messages": [says("user", "Go")], "tools": [chat_tool(shown)], "reasoning_effort": "low"}
    agent_model.assert_same_prompt(server, chat, "/v1/messages", {"messages": messages, "tools": [MOON]})


def ran(kind, call, output):
    return [
        says("user", "Go"),
        block(f"{kind}_call", call_id="c", **call),
        block(f"{kind}_call_output", **output),
    ]


@pytest.mark.parametrize(
    ("given", "want"),
    [
        (
            ran("shell", {"action": {"commands": ["ls"]}}, {"call_id": "c", "output": [{"stdout": "a.c"}]}),
            called("shell", '{"commands": ["ls"]}', '[{"stdout": "a.c"}]'),
        ),
        (
            ran("local_shell", {"action": {"command": ["ls"]}}, {"id": "c", "output": "a.c"}),
            called("local_shell", '{"command": ["ls"]}', "a.c"),
        ),
        (
            ran(
                "apply_patch",
                {"operation": {"path": "a"}},
                {"call_id": "c", "status": "failed", "output": "No"},
            ),
            called("apply_patch", '{"path": "a"}', "Error:\nNo"),
        ),
        (
            ran(
                "computer",
                {"actions": [], "status": "completed"},
                {"call_id": "c", "output": block("computer_screenshot")},
            ),
            called("computer", '{"actions": []}', IMAGE_NOTE),
        ),
        (
            [says("user", [block("input_image")]), says("assistant", "A gull"), says("user", "So?")],
            [says("user", IMAGE_NOTE), says("assistant", "A gull"), says("user", "So?")],
        ),
        (
            [
                block("compaction_trigger"),
                block("compaction", encrypted_content="x"),
                says("assistant", "A"),
                says("user", "B"),
            ],
            [
                says("user", "[Earlier messages were left out here.]"),
                says("assistant", "A"),
                says("user", "B"),
            ],
        ),
        (
            [
                block("current_time_reminder", current_time="Noon"),
                block("mcp_approval_request"),
                says("user", "B"),
            ],
            [says("system", "Current time: Noon"), says("user", "B")],
        ),
    ],
)
def test_the_items_of_a_response(server, given, want):
    body = {"input": given, "max_output_tokens": 1}
    agent_model.assert_same_prompt(server, {"messages": want}, "/v1/responses", body)


def test_items_that_change_the_tools(server):
    old, tide, moon = responses_tool({"name": "tide"}), responses_tool(TIDE), responses_tool(MOON)
    search = [
        block("tool_search_call", call_id="c", execution="client", arguments={"for": "sea"}),
        block("tool_search_output", call_id="c", tools=[tide]),
    ]
    update = block("configuration_update", reasoning={"effort": "low"}, tools={"remove": [moon]})
    items = [block("additional_tools", tools=[old]), says("user", "Go"), update, *search]
    messages = called("tool_search", '{"for": "sea"}', "Found: tide")
    chat = {"messages": messages, "tools": [chat_tool(TIDE)], "reasoning_effort": "low"}
    agent_model.assert_same_prompt(server, chat, "/v1/responses", {"input": items, "tools": [old, moon]})


def test_automatic_truncation_drops_the_oldest_turns(server):
    turns = [says(("user", "assistant")[i % 2], f"{i:03}" + "z" * 400) for i in range(9)]
    body = {"instructions": "Be brief.", "input": turns, "max_output_tokens": 400}
    assert server.post("/v1/responses", body, status=400)["error"]["code"] == "context_length_exceeded"
    # Four turns of over 412 tokens would leave no room for the reply in 2,048.
    chat = {"messages": [says("system", "Be brief."), *turns[-3:]]}
    body["truncation"] = "auto"
    usage = agent_model.assert_same_prompt(server, chat, "/v1/responses", body)["usage"]
    assert server.post("/v1/responses/input_tokens", body)["input_tokens"] == usage["input_tokens"]
    body["input"] = "z" * 3000
    assert server.post("/v1/responses", body, status=400)["error"]["code"] == "context_length_exceeded"
