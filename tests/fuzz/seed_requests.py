#!/usr/bin/env python3
"""seed_requests.py FOLDER: a request for each feature of each POST route."""

import json
import sys
from pathlib import Path
from typing import Any

from talker import TIDE, asking

TALKER, TOKEN_ROWS, EMBEDDER, RERANKER = range(4)
Body = dict[str, Any]

PORT = TIDE["function"]["parameters"]
FUNCTION = {"type": "function", "name": "tide", "parameters": PORT, "strict": True}
SCHEMA = {"type": "object", "properties": {"a": {"enum": [1, "b"]}, "c": {"type": "array", "maxItems": 1}}}
STREAM = {"stream": True, "return_progress": True}
SAMPLING = {"temperature": 2, "top_k": 9, "top_p": 0.9, "min_p": 0.1, "typical_p": 0.9, "seed": 1}
PENALTIES = {"repeat_penalty": 1.1, "repeat_last_n": 8, "frequency_penalty": 1, "presence_penalty": 1}
DRY = {"dry_multiplier": 1, "dry_base": 2, "dry_allowed_length": 1, "dry_penalty_last_n": -1}
CALL = {"id": "1", "type": "function", "function": {"name": "tide", "arguments": '{"port":"a"}'}}
CALLED = [
    {"role": "developer", "content": [{"type": "text", "text": "a"}]},
    {"role": "assistant", "content": None, "reasoning_content": "b", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "c"},
]
CHOSEN = {"type": "function", "function": {"name": "tide"}}
ALLOWED = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [CHOSEN]}}

LARK = """start: a ("," a)* [B] | "x"i ~ 1..2 -> c
  | "0".."9"
a.1: /[ab]./s{2}
%import common.INT -> B
%ignore " "
"""
CUSTOM = {
    "type": "custom",
    "custom": {"name": "patch", "format": {"grammar": {"syntax": "regex", "definition": "a+"}}},
}
CUSTOM_CALL = {"id": "1", "type": "custom", "custom": {"name": "patch", "input": "a"}}

CHATS: list[Body] = [
    asking(
        "BEES", stop=["Bee:"], n=2, stream_options={"include_usage": True}, timings_per_token=True, **STREAM
    ),
    asking("GARBLED", logprobs=True, top_logprobs=2, modalities=["text"], cache_prompt=False),
    asking("OWL", logit_bias={"5": 100, "ab": False}, max_tokens=3, ignore_eos=True, **SAMPLING),
    asking("a", dry_sequence_breakers=["b"], max_completion_tokens=4, **PENALTIES, **DRY),
    asking("Brest?", tools=[TIDE], tool_choice="auto", parallel_tool_calls=False, **STREAM),
    asking("Brest?", tools=[TIDE], tool_choice=ALLOWED, reasoning_format="none", reasoning_budget_tokens=2),
    asking("a", tools=[TIDE], tool_choice=CHOSEN, reasoning_effort="low", chat_template_kwargs={"a": 1}),
    asking("a", response_format={"type": "json_schema", "json_schema": {"schema": SCHEMA}}),
    asking("a", grammar='root ::= "a" [b-d]{1,2}', grammar_lazy=False, lora=[], functions=[]),
    {"messages": CALLED, "tool_choice": "none", "documents": [], "add_generation_prompt": True},
    {"messages": [{"role": "assistant", "content": "Hello"}], "continue_final_message": True},
    asking("PATCH", tools=[CUSTOM], tool_choice=CUSTOM, **STREAM),
    {"messages": [{"role": "assistant", "tool_calls": [CUSTOM_CALL]}], "tools": [CUSTOM], "max_tokens": 3},
    asking("a", guided_grammar=LARK, think="low", options={"num_predict": 4, "mirostat": 0}, cache_salt="a"),
    asking("a", structured_outputs={"choice": ["a.", ""]}, samplers=["top_k", "temp"], stop_token_ids=[]),
    asking("a", guided_regex="(?=a)[a-c]{2}|b", samplers="kt", reasoning={"enabled": True, "max_tokens": 1}),
    asking("a", guided_json=json.dumps({"schema": SCHEMA}), format="json", min_tokens=0),
]
COMPLETIONS: list[Body] = [
    {"prompt": ["OWL", [5, "b"]], "echo": True, "logprobs": 2, "best_of": 1, "suffix": ""},
    {"prompt": [7, 8], "echo": True, "logprobs": 0, "max_tokens": 0, "logit_bias": [[9, 1]], **STREAM},
]
LLAMA: list[Body] = [
    {"prompt": "CODE", "n_indent": 3, "t_max_predict_ms": 9999, "n_probs": 1, **STREAM},
    {"prompt": ["a", "BEES"], "n_predict": 4, "return_tokens": True, "response_fields": ["timings/cache_n"]},
    {"prompt": "", "json_schema": SCHEMA, "n_cmpl": 1, "post_sampling_probs": False, "stop": "}"},
]
INFILL = {
    "input_prefix": "a",
    "input_suffix": "b",
    "prompt": "c",
    "input_extra": [{"filename": "d", "text": "e"}],
}

TEXT = {"type": "text", "text": "a"}
USED = [
    {"type": "compaction", "content": "a", "tool_changes": []},
    {"type": "thinking", "thinking": "a"},
    {"type": "redacted_thinking"},
    {"type": "tool_use", "id": "1", "name": "tide", "input": {"port": "b"}},
]
RESULTS = [
    {
        "type": "tool_result",
        "tool_use_id": "1",
        "content": [TEXT, {"type": "tool_reference", "tool_name": "c"}],
    },
    {"type": "document", "source": {"type": "text", "data": "d"}},
    {"type": "document", "title": "e", "source": {"type": "content", "content": [TEXT]}},
    {"type": "search_result", "title": "f", "source": "g", "content": [TEXT]},
    {"type": "tool_result", "tool_use_id": "1", "is_error": True, "content": [{"type": "image"}]},
    {
        "type": "tool_addition",
        "tool": {"type": "tool_definition", "definition": {"name": "h", "input_examples": [{}]}},
    },
    {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "h"}},
]
TOOLS = [{"name": "tide", "input_schema": PORT}, {"type": "web_search"}]
MESSAGES: list[Body] = [
    asking("Brest?", tools=TOOLS, thinking={"type": "enabled", "budget_tokens": 3}, stream=True),
    asking(
        "Brest?", tools=TOOLS, tool_choice={"type": "tool", "name": "tide", "disable_parallel_tool_use": True}
    ),
    asking("BEES", system="x-anthropic-billing-header: a=b; c", stop_sequences=["Bee:"], max_tokens=9),
    asking("a", output_config={"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}}),
    {
        "system": [TEXT],
        "messages": [{"role": "assistant", "content": USED}, {"role": "user", "content": RESULTS}],
        "thinking": {"type": "disabled"},
    },
]

ITEMS = [
    {"type": "item_reference", "id": "msg_1"},
    {"role": "user", "content": [{"type": "input_text", "text": "a"}, {"type": "refusal", "refusal": "b"}]},
    {"type": "reasoning", "encrypted_content": "c", "summary": [TEXT]},
    {"type": "function_call", "call_id": "1", "name": "tide", "namespace": "sea", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "1", "output": "d"},
    {"type": "custom_tool_call", "call_id": "2", "name": "patch", "input": "e"},
    {"type": "additional_tools", "tools": [{"type": "web_search"}]},
    {"type": "mcp_call"},
    {"id": "item_1_0"},
]
BUILT_IN = [
    {"type": "shell_call", "call_id": "1", "action": {}},
    {"type": "computer_call_output", "call_id": "1", "status": "failed", "output": {"type": "screenshot"}},
    {"type": "tool_search_call", "call_id": "2", "arguments": "a"},
    {"type": "tool_search_output", "call_id": "2", "tools": [FUNCTION]},
    {
        "type": "configuration_update",
        "text": {},
        "tools": {"replace": [{"reference": FUNCTION}], "remove": [FUNCTION]},
    },
    {"type": "current_time_reminder", "current_time": "a"},
    {"type": "compaction"},
]
INCLUDE = ["reasoning.encrypted_content", "message.output_text.logprobs"]
SEA = {"type": "namespace", "name": "sea", "tools": [FUNCTION]}
PATCH = {"type": "custom", "name": "patch", "format": {"syntax": "lark", "definition": LARK}}
RESPONSES: list[Body] = [
    {"input": BUILT_IN, "truncation": "auto", "max_output_tokens": 2},
    {"input": ITEMS, "instructions": "a", "metadata": {"b": "c"}, "store": False, "background": False},
    {"input": "Brest?", "tools": [FUNCTION], "include": INCLUDE, "reasoning": {"effort": "low"}, **STREAM},
    {"input": "NESTED", "tools": [SEA], "tool_choice": {"type": "allowed_tools", "tools": [FUNCTION]}},
    {"input": "PATCH", "tools": [PATCH], "tool_choice": {"type": "custom", "name": "patch"}, "stream": True},
    {"input": "OWL", "previous_response_id": "resp_1", "include": INCLUDE, "top_logprobs": 1, "stream": True},
    {"input": "a", "text": {"format": {"type": "json_schema", "schema": SCHEMA}}, "max_output_tokens": 4},
]

OLLAMA_CALL = {"function": {"name": "tide", "arguments": {"port": "Brest"}}}
OLLAMA_TURNS = [
    {"role": "System", "content": "a"},
    {"role": "user", "content": "Brest?", "images": []},
    {"role": "assistant", "thinking": "b", "tool_calls": [OLLAMA_CALL, OLLAMA_CALL | {"id": "c"}]},
    {"role": "tool", "content": "d", "tool_name": "tide", "tool_call_id": "c"},
    {"role": "user", "content": "BOTH"},
]
OLLAMA_OPTIONS = {"num_predict": 4, "num_ctx": 8, "stop": ["e"], "temperature": 0.5}
OLLAMA_CHATS: list[Body] = [
    {"messages": OLLAMA_TURNS, "tools": [TIDE], "think": "max", "truncate": True, "keep_alive": "1h2.5m"},
    {"messages": OLLAMA_TURNS[1:2], "format": SCHEMA, "options": OLLAMA_OPTIONS, "stream": False},
    {"keep_alive": 0},
]
TURN = b'[{"role":"user","content":"a"}]  '
CONTEXT = [int.from_bytes(TURN[at : at + 3], "big") for at in range(0, len(TURN), 3)]
OLLAMA_PROMPTS: list[Body] = [
    {"prompt": "THINK", "system": "a", "context": CONTEXT, "think": True, "logprobs": True},
    {"prompt": "OWL", "raw": True, "format": "json", "options": OLLAMA_OPTIONS, "stream": False},
    {"prompt": "a", "suffix": "b", "options": OLLAMA_OPTIONS},
    {"prompt": "a", "template": "{{ .Prompt }}", "context": CONTEXT, "options": OLLAMA_OPTIONS},
]

SEEDS: list[tuple[int, str, list[Body]]] = [
    (TALKER, "/v1/chat/completions", CHATS),
    (TALKER, "/v1/completions", COMPLETIONS),
    (TALKER, "/completion", LLAMA),
    (TALKER, "/infill", [INFILL]),
    (TALKER, "/v1/messages", MESSAGES),
    (TALKER, "/v1/messages/count_tokens", MESSAGES),
    (TALKER, "/v1/responses", RESPONSES),
    (TALKER, "/v1/responses/input_tokens", RESPONSES[:2]),
    (TALKER, "/api/chat", OLLAMA_CHATS),
    (TALKER, "/api/generate", OLLAMA_PROMPTS),
    (TALKER, "/api/show", [{"name": "a", "verbose": True}]),
    (TALKER, "/api/pull", [{"model": "hf.co/a/b:latest"}]),
    (EMBEDDER, "/api/embed", [{"input": ["a", ""], "dimensions": 2, "truncate": True}]),
    (EMBEDDER, "/api/embeddings", [{"prompt": "a"}]),
    (TALKER, "/apply-template", [{"messages": CALLED, "tools": [TIDE]}]),
    (
        TALKER,
        "/tokenize",
        [{"content": "\ud83e é", "with_pieces": True, "add_special": True, "parse_special": False}],
    ),
    (TALKER, "/detokenize", [{"tokens": [5, 250]}]),
    (TALKER, "/v1/chat/completions 90", CHATS[4:5]),
    (TALKER, "/v1/messages 300", MESSAGES[:1]),
    (TALKER, "/v1/responses 500", RESPONSES[2:3]),
    (TOKEN_ROWS, "/v1/completions", [{"prompt": "a", "max_tokens": 4, "seed": 2**64 - 1, **PENALTIES}]),
    (TOKEN_ROWS, "/embedding", [{"content": ["a", [1, 2]]}]),
    (EMBEDDER, "/embedding", [{"content": "a", "embd_normalize": 3}]),
    (EMBEDDER, "/v1/embeddings", [{"input": ["a", "b"], "dimensions": 2, "encoding_format": "base64"}]),
    (
        RERANKER,
        "/v1/rerank",
        [{"query": "a", "documents": ["b", TEXT], "top_n": 1, "return_documents": True}],
    ),
    (EMBEDDER, "/v1/embeddings", [{"input": "a b c", "truncate_prompt_tokens": 3, "truncate": "START"}]),
    (TOKEN_ROWS, "/embedding", [{"content": [1, 2], "model": "a", "truncate": True, "normalize": True}]),
    (
        RERANKER,
        "/v2/rerank",
        [
            {
                "query": "a b",
                "documents": ["b c d"],
                "max_tokens_per_doc": 2,
                "truncate_prompt_tokens": 5,
                "truncation_side": "left",
                "raw_scores": False,
            }
        ],
    ),
    (RERANKER, "/rerank", [{"query": "a", "texts": ["b"], "return_text": True}]),
]

inputs = [f"{model} {path}\n{json.dumps(body)}" for model, path, bodies in SEEDS for body in bodies]
for number, text in enumerate(inputs):
    (Path(sys.argv[1]) / f"seed-{number}").write_text(text)
