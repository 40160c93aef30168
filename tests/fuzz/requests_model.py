#!/usr/bin/env python3
"""requests_model.py FILE: writes the model that the target `requests` serves. It reasons and calls tools."""

import sys
from pathlib import Path

import agent_model
import scripted_model
import talker

CUES = {cue: agent_model.REPLIES[cue] for cue in ("BEES", "OWL", "CODE", "Brest?", "NESTED", "PATCH")}
INFILL = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|repo_name|>", "<|file_sep|>")
# Most of a request's time goes to its prompt, which these make shorter.
WORDS = (
    *("system\n", "user\n", "assistant\n", "tool\n", "thinking: ", "effort: ", "required", "properties"),
    *('{"type": "function", "function": {"name": "', '", "description": "', '", "parameters": '),
    *('{"type": "object", "', '{"type": "string"', '", "description": "", "parameters": '),
)

scripted_model.write(
    Path(sys.argv[1]),
    "Hello there.",
    CUES | {"GARBLED": talker.REPLIES["GARBLED"]},
    template=agent_model.TEMPLATE,
    control=("<|im_start|>", *INFILL),
    words=[scripted_model.SPACE, *WORDS],
)
