"""For the tests of tool calls: a small template in each syntax, and the tokens that mark calls up."""

from typing import Any


def template(call: str, *, listing: str = "Tools: ") -> str:
    """`call` writes `f`, a call's function."""
    return (
        "{% if tools %}" + listing + "{{ tools | tojson }}{% endif %}"
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        "{% for c in m.tool_calls %}{% set f = c.function %}" + call + "{% endfor %}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )


NAME, JSON = "{{ f.name }}", "{{ f.arguments | tojson }}"
NAMED = '{"name": "' + NAME + '", "arguments": ' + JSON + "}"
EACH = "{% for k, v in f.arguments.items() %}"

TEMPLATES = {
    "hermes": template(f"<tool_call>\n{NAMED}\n</tool_call>"),
    "tagged": template(
        f"<tool_call>\n<function={NAME}>\n{EACH}"
        "<parameter={{ k }}>\n{{ v }}\n</parameter>\n{% endfor %}</function>\n</tool_call>"
    ),
    "llama": template(NAMED.replace('"arguments"', '"parameters"')),
    "nemo": template(f"[TOOL_CALLS][{NAMED}]"),
    "mistral": template(f"[TOOL_CALLS]{NAME}[ARGS]{JSON}"),
    "lfm2": template("", listing="List of tools: "),
    "gemma": template(
        f"<|tool_call>call:{NAME}" + "{{ '{' }}" + EACH + '{{ k }}:<|"|>{{ v }}<|"|>{% endfor %}}<tool_call|>'
    ),
    "harmony": template(f" to=functions.{NAME}<|channel|>commentary json<|message|>{JSON}"),
    "plain": template("").replace("{% if tools %}", "{% if false %}"),
}

# fmt: off
CONTROL = (
    "<|im_start|>", "<|im_end|>", "<|python_tag|>", "<|eot_id|>", "[TOOL_CALLS]", "[CALL_ID]", "[ARGS]",
    "[THINK]", "[/THINK]", "<|tool_call_start|>", "<|tool_call_end|>", "<|tool_call>", "<tool_call|>",
    '<|"|>', "<|channel>", "<channel|>", "<|start|>", "<|channel|>", "<|constrain|>", "<|message|>",
    "<|end|>", "<|call|>", "<|return|>",
)
# fmt: on
WORDS = ("<think>", "</think>", "<tool_call>", "</tool_call>")


def tool(name: str, required: tuple[str, ...] = (), /, **properties: Any) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": "Does it.", "parameters": parameters}


def offered(*tools: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": function} for function in tools]
