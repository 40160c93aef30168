"""An agent's first request, with 25 tools of nested schemas and 50 KB of instructions, in each API."""

import json
from typing import Any

import pytest

import agent_model
from agent_model import QUESTION, THOUGHT, TIDE, anthropic_tool, chat_tool, responses_tool, says
from serving import Server, parse_events, wait_until

RULE = (
    "Read a file before you change it, keep each change small, and say plainly what you have not checked. "
    * 5
)
INSTRUCTIONS = "".join(f"{i}. {RULE}\n" for i in range(100))
EDIT = {
    "type": "object",
    "properties": {
        "path": {"type": "string", "pattern": "^/.+$"},
        "mode": {"enum": ["insert", "replace", "delete"]},
        "lines": {"type": "array", "items": {"type": "integer", "minimum": 1}, "maxItems": 2},
        "note": {"anyOf": [{"type": "object", "properties": {"text": {"type": "string"}}}, {"type": "null"}]},
    },
    "required": ["path", "mode"],
}
TOOLS = [TIDE] + [
    {"name": f"edit{i}", "parameters": {"properties": {f"edits{i}": {"type": "array", "items": EDIT}}}}
    for i in range(24)
]
ASKED = [says("user", QUESTION)]
REQUESTS: dict[str, dict[str, Any]] = {
    "/v1/chat/completions": {
        "messages": [says("system", INSTRUCTIONS), *ASKED],
        "tools": [chat_tool(tool) for tool in TOOLS],
        "stream_options": {"include_usage": True},
    },
    "/v1/responses": {
        "instructions": INSTRUCTIONS,
        "input": ASKED,
        "tools": [responses_tool(t) for t in TOOLS],
    },
    "/v1/messages": {"system": INSTRUCTIONS, "messages": ASKED, "tools": [anthropic_tool(t) for t in TOOLS]},
}


def read_chat(events):
    deltas = [choice["delta"] for e in events[:-1] for choice in e["choices"]]
    usage = events[-2]["usage"]
    return (
        "".join(d.get("reasoning_content", "") for d in deltas),
        "".join(call["function"].get("arguments", "") for d in deltas for call in d.get("tool_calls", ())),
        (usage["prompt_tokens"], usage["completion_tokens"], usage["prompt_tokens_details"]["cached_tokens"]),
    )


def read_response(events):
    (reasoning, call), usage = (events[-1]["response"][name] for name in ("output", "usage"))
    counts = (usage["input_tokens"], usage["output_tokens"], usage["input_tokens_details"]["cached_tokens"])
    return reasoning["content"][0]["text"], call["arguments"], counts


def read_message(events):
    texts = (
        "".join(e.get("delta", {}).get(name, "") for e in events) for name in ("thinking", "partial_json")
    )
    usage = events[-2]["usage"]
    n_cached = usage["cache_read_input_tokens"]
    return *texts, (usage["input_tokens"] + n_cached, usage["output_tokens"], n_cached)


@pytest.fixture
def server(tmp_path):
    """Long texts are single tokens, which keeps the prompt cheap."""
    words = [RULE, json.dumps(EDIT), '{"type": "function", "function": {"name": "edit']
    words += ['", "description": "", "parameters": {"properties": {"edits', '": {"type": "array", "items": ']
    with Server("-m", agent_model.write(tmp_path, words), "-c", 100000, "-np", 1) as running:
        yield running


def test_headers_come_before_any_work_and_the_tokens_are_the_same(server):
    assert len(INSTRUCTIONS) > 50_000
    endless = server.send("POST", "/completion", {"prompt": "Hi", "ignore_eos": True})
    wait_until(lambda: server.metrics()["llamacpp:requests_processing"] == 1)
    responses = [
        server.send("POST", path, body | {"stream": True}).getresponse() for path, body in REQUESTS.items()
    ]
    assert [response.status for response in responses] == [200] * 3
    wait_until(lambda: server.metrics()["llamacpp:requests_deferred"] == 3)
    endless.close()

    chat, response, message = ([e for _, e in parse_events(r.read().decode())] for r in responses)
    thought, arguments, (n_prompt, n_generated, _) = read_chat(chat)
    assert (thought, arguments) == (THOUGHT, '{"port":"Brest"}')
    # The cache has all of the prompt but its last token, so no token of it differs.
    want = (thought, arguments, (n_prompt, n_generated, n_prompt - 1))
    assert read_response(response) == read_message(message) == want
