// The most that a model's files may hold, far above any real model.
#pragma once

enum {
    WF_MAX_HEADER_BYTES = 1 << 27, // a GGUF file's keys and list of tensors, or a folder's file of text
    WF_MAX_KEYS = 1 << 12,
    WF_MAX_ARRAY_VALUES = 1 << 22, // and so tokens, and merges
    WF_MAX_TENSORS = 1 << 20,
    WF_NAME_BYTES = 256,    // of a key or a tensor, with the terminator
    WF_MAX_FILES = 1 << 12, // split GGUF files, or shards
    WF_MAX_SIZE = 1 << 26,  // any setting that counts something; products of two cannot overflow
    WF_MAX_LAYERS = 1 << 10,
    WF_MAX_GUESSING_LAYERS = 16, // that only predict further tokens
    WF_MAX_HEADS = 1 << 12,
    WF_MAX_HEAD_SIZE = 1 << 12,
    WF_MAX_EXPERTS = 1 << 14,
    WF_MAX_TOKEN_BYTES = 1 << 14,
    WF_MAX_VOCAB_BYTES = 1 << 25,   // of all tokens; a trie takes 12 for each
    WF_MAX_REPLACEMENT_BYTES = 128, // of one rule in a precompiled normaliser
};
