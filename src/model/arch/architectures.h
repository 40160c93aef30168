// Every architecture, in the order in which an error lists them.
#pragma once

#include "model/network.h"

// clang-format off
#define WF_ARCHITECTURES(X)                                                                                  \
    X(bert)                                                                                                  \
    X(gemma3)                                                                                                \
    X(gemma4)                                                                                                \
    X(gpt2)                                                                                                  \
    X(gpt_oss)                                                                                               \
    X(jina_bert_v2)                                                                                          \
    X(lfm2)                                                                                                  \
    X(lfm2moe)                                                                                               \
    X(llama)                                                                                                 \
    X(mistral3)                                                                                              \
    X(nomic_bert)                                                                                            \
    X(nomic_bert_moe)                                                                                        \
    X(phi3)                                                                                                  \
    X(qwen2)                                                                                                 \
    X(qwen3)                                                                                                 \
    X(qwen35)                                                                                                \
    X(qwen35moe)                                                                                             \
    X(qwen3moe)                                                                                              \
    X(smollm3)

#define WF_DRAFT_HEADS(X)                                                                                    \
    X(dflash)                                                                                                \
    X(eagle3)                                                                                                \
    X(gemma4_assistant)                                                                                      \
    X(qwen35_mtp)                                                                                            \
    X(qwen35moe_mtp)
// clang-format on

#define WF_DECLARE_ARCHITECTURE(name) extern const wf_architecture wf_##name;
WF_ARCHITECTURES(WF_DECLARE_ARCHITECTURE)
WF_DRAFT_HEADS(WF_DECLARE_ARCHITECTURE)
