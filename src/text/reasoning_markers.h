// How models mark their reasoning. reasoning.c finds the markers in a reply, and grammar/preamble.c lets them
// come before a grammar's text, so a new syntax needs a row in each.
#pragma once

// Qwen, DeepSeek, GLM and most others
#define WF_THINK_OPEN "<think>"
#define WF_THINK_CLOSE "</think>"

#define WF_MISTRAL_OPEN "[THINK]"
#define WF_MISTRAL_CLOSE "[/THINK]"

#define WF_GEMMA_CHANNEL "<|channel>"
#define WF_GEMMA_THOUGHT "thought"
#define WF_GEMMA_CLOSE "<channel|>"

// gpt-oss
#define WF_HARMONY_START "<|start|>"
#define WF_HARMONY_CHANNEL "<|channel|>"
#define WF_HARMONY_ANALYSIS "analysis"
#define WF_HARMONY_MESSAGE "<|message|>"
#define WF_HARMONY_END "<|end|>"
#define WF_HARMONY_RECIPIENT "to=functions."
