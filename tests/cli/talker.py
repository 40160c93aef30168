"""A scripted model for the tests of OpenAI's API. A word in capitals in the conversation picks its reply."""

from pathlib import Path
from typing import Any

import scripted_model

# It shows tools and calls as Qwen's templates do.
TEMPLATE = """\
{% if tools %}<|im_start|>system
{% for tool in tools %}{{ tool | tojson }}
{% endfor %}<|im_end|>
{% endif %}
{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content or '' }}{% for call in m.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def call(port: str) -> list[str]:
    head = ["<tool_call>", "\n", '{"name": "', "tide", '", "arguments": ']
    return [*head, '{"port":', f'"{port}"', "}", "}", "\n", "</tool_call>"]


REPLIES: dict[str, scripted_model.Script] = {
    "BEES": [" Bee", "hive", " Be", "e", ":", " buzz"],
    "UNDECIDED": [" Bee", "hive", " Be"],
    "OWL": [bytes([byte]) for byte in "🦉".encode()],
    "GARBLED": ["a", b"\xff", "b", b"\xf0", b"\x9f"],
    "THINK": ["<think>", "\n", "Let", " me", " see", "\n", "</think>", "\n\n", "Forty", "-two"],
    "CITY": ['{"name":', '"Brest"', ',"people":', "139", "000", "}"],
    "Brest?": call("Brest"),
    "BOTH": [*call("Brest"), "\n", *call("Cork")],
    "06:12": "High tide is soon after six.",
}
TIDE: dict[str, Any] = {
    "type": "function",
    "function": {
        "name": "tide",
        "parameters": {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]},
    },
}


def write(folder: Path) -> Path:
    path, words = folder / "talker.gguf", [scripted_model.SPACE]
    return scripted_model.write(path, "Hello there, friend.", REPLIES, template=TEMPLATE, words=words)


def asking(text: str, **fields: Any) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}], **fields}
