"""The model of talker.py, for agents: it reasons before its calls, and is shown earlier reasoning."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import scripted_model
import talker

TEMPLATE = (
    "{% if enable_thinking is defined %}thinking: {{ enable_thinking }}\n{% endif %}"
    "{% if reasoning_effort %}effort: {{ reasoning_effort }}\n{% endif %}"
) + talker.TEMPLATE.replace(
    "{{ m.content or '' }}",
    "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}"
    "{{ m.tool_call_id }}{{ m.content or '' }}",
)
QUESTION, RESULT, ANSWER = "When is high tide in Brest?", "06:12", "High tide is soon after six."
THOUGHT = "I need a table"


def call(name: str, arguments: str) -> list[str]:
    return ["<tool_call>", "\n", '{"name": "', name, '", "arguments": ', arguments, "}", "\n", "</tool_call>"]


REPLIES = {cue: talker.REPLIES[cue] for cue in ("BEES", "OWL", "THINK", "CITY", "BOTH")} | {
    "CODE": ["a", "\n", "    ", "b", "\n", "  ", "c", "\n"],
    "Brest?": ["<think>", "I", " need", " a", " table", "</think>", *talker.call("Brest")],
    "NESTED": call("sea__tide", '{"port":"Cork"}'),
    "PATCH": call("patch", '{"input":"+one\\n-two"}'),
    "HUGE": call("count", '{"n":12345678901234567891}'),
    "VIEW": [
        "<tool_call>",
        "\n",
        '{"name": "',
        "own",
        '", "arguments": ',
        '{"command":"view"',
        ',"path":"/a"',
        "}",
        "}",
        "\n",
        "</tool_call>",
    ],
    RESULT: ANSWER,
}
TIDE: dict[str, Any] = talker.TIDE["function"] | {"description": "Gives the time of high tide."}


def write(folder: Path, words: Sequence[str] = (), **options: Any) -> Path:
    words = [scripted_model.SPACE, *words]
    options = {"template": TEMPLATE} | options
    return scripted_model.write(
        folder / "agent.gguf", "Hello there, friend.", REPLIES, words=words, **options
    )


# One conversation in each dialect


def says(role: str, content: Any, **more: Any) -> dict[str, Any]:
    return {"role": role, "content": content, **more}


def chat_tool(function: dict[str, Any]) -> dict[str, Any]:
    return {"type": "function", "function": function}


def chat_call(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, **chat_tool({"name": name, "arguments": arguments})}


def responses_tool(function: dict[str, Any]) -> dict[str, Any]:
    return {"type": "function", **function}


def anthropic_tool(function: dict[str, Any]) -> dict[str, Any]:
    return {("input_schema" if key == "parameters" else key): value for key, value in function.items()}


def assert_same_prompt(server: Any, chat: dict[str, Any], path: str, body: dict[str, Any]) -> Any:
    """The cache is the witness: it has all of the second prompt, whose last token is always evaluated."""
    n_prompt = server.post("/v1/chat/completions", chat | {"max_tokens": 1})["usage"]["prompt_tokens"]
    reply = server.post(path, body)
    usage = reply["usage"]
    if "cache_read_input_tokens" in usage:
        assert (usage["input_tokens"], usage["cache_read_input_tokens"]) == (1, n_prompt - 1)
    else:
        assert (usage["input_tokens"], usage["input_tokens_details"]["cached_tokens"]) == (
            n_prompt,
            n_prompt - 1,
        )
    return reply
