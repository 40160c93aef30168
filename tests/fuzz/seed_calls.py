#!/usr/bin/env python3
"""A reply in each syntax: as it is, as a walk, inside reasoning, and with a schema of its own."""

import json

from text_seeds import write

ARGUMENTS = '{"s": "a\\"é", "n": 1.5, "v": [true, {"k": null}]}'
NAMED = '{"name": "f", "arguments": ' + ARGUMENTS + "}"
TAGS = "".join(
    f"<parameter={k}>\n{v}\n</parameter>\n" for k, v in (("s", 'a"é'), ("n", "None"), ("v", "[1]"))
)
ANALYSIS = "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant"
# In the order of the target's signs.
REPLIES = [
    f'<think>Hm </think>So\n<tool_call>\n{NAMED}\n</tool_call><tool_call>{{"name":"g","arguments":{{}}}}',
    f"<tool_call>\n<function=f>\n{TAGS}</function>\n</tool_call>",
    "<|python_tag|>" + NAMED.replace("arguments", "parameters"),
    f'[THINK]Hm[/THINK][TOOL_CALLS][{NAMED[:-1]}, "id": "a1"}}]',
    f"[TOOL_CALLS]f[CALL_ID]a1[ARGS]{ARGUMENTS}[TOOL_CALLS]f.é[ARGS]{{}}",
    "<|tool_call_start|>[f(s='a\\'\"', n=None, v={'k': [True]}), g()]<|tool_call_end|>",
    '<|channel>thought Hm<channel|><|tool_call>call:f{n:1,s:<|"|>a"é<|"|>,v:{k:[False]}}<tool_call|>',
    f"{ANALYSIS}<|channel|>commentary to=functions.f <|constrain|>json<|message|>{ARGUMENTS}",
    f"```json\n{NAMED}\n```",
]
SCHEMA = {"properties": {"s": {"maxLength": 9}, "n": {"enum": [1, 1.5, None]}, "v": {"if": {}}}}

for_each = [(str(syntax), reply) for syntax, reply in enumerate(REPLIES)]
write(
    [
        *((syntax + options + reply,) for syntax, reply in for_each for options in "@AC"),
        *(
            (syntax + options + reply.split("</think>")[-1],)
            for syntax, reply in for_each
            for options in "HI"
        ),
        ("1@" + REPLIES[1].replace("\n", ""),),
        *((syntax + "A" + reply, json.dumps(SCHEMA)) for syntax, reply in for_each),
    ]
)
