// Shares the KV cache among an engine's requests. A new sequence starts from the longest prefix that any
// other has evaluated, and finished ones stay, idle, until their pages are needed. Only sequences of one
// scope share anything.
#pragma once

#include "weft.h"

enum { WF_MAX_IDLE = 64 };
enum { WF_UNSHARED = 0 }; // the scope of a sequence that neither takes from others nor is kept

// The tokens that a request could take from the cache.
typedef struct {
    uint64_t scope;
    const weft_token *tokens;
    size_t n_tokens;
    size_t n_total; // of the whole sequence, on which LongRoPE's keys depend
} wf_prefix;

// An engine's idle sequences, which it frees with its others.
typedef struct {
    size_t max_idle_bytes;
    weft_sequence *idle[WF_MAX_IDLE]; // oldest first
    size_t n_idle;
} wf_prefixes;

// How many of its tokens some sequence has, evaluated or pending.
size_t wf_prefixes_known(const weft_engine *e, wf_prefix wanted);
// Whether pending tokens of a running sequence would soon save work on it.
bool wf_prefixes_are_coming(const weft_engine *e, wf_prefix wanted);
// A sequence of its scope, with as many of its tokens as need no evaluation.
weft_status wf_prefixes_start(weft_sequence **out, weft_engine *e, wf_prefix wanted, weft_error *err);
// Whether `s` could grow to `n_tokens` by eviction alone, and leave each of `n_others` a page to grow into.
bool wf_prefixes_fit(const weft_sequence *s, size_t n_tokens, size_t n_others);
// Takes over a sequence that is no longer needed.
void wf_prefixes_keep(weft_sequence *s);
// Drops the last page of the oldest idle sequence. False if there is none.
bool wf_prefixes_evict(weft_engine *e);
