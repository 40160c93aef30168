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

#define WF_COHERE_OPEN "<|START_THINKING|>"
#define WF_COHERE_CLOSE "<|END_THINKING|>"

#define WF_APERTUS_OPEN "<|inner_prefix|>"
#define WF_APERTUS_CLOSE "<|inner_suffix|>"

// Any model might say these words, so they count only in a prompt.
#define WF_APRIEL_OPEN "Here are my reasoning steps:"
#define WF_APRIEL_CLOSE "[BEGIN FINAL RESPONSE]"

// gpt-oss
#define WF_HARMONY_START "<|start|>"
#define WF_HARMONY_CHANNEL "<|channel|>"
#define WF_HARMONY_ANALYSIS "analysis"
#define WF_HARMONY_MESSAGE "<|message|>"
#define WF_HARMONY_END "<|end|>"
#define WF_HARMONY_RECIPIENT "to=functions."
