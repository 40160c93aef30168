// Shares the cache among a server's requests. A new sequence starts from the longest prefix that any other
// has evaluated, and finished ones stay, idle, until their pages are needed. Only sequences of one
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

// Starts zeroed but for the first two. The engine frees the idle sequences with its others.
typedef struct {
    weft_engine *engine;
    size_t max_idle_bytes;
    weft_sequence *idle[WF_MAX_IDLE]; // oldest first
    size_t n_idle;
} wf_prefixes;

// How many of its tokens some sequence has, evaluated or pending.
size_t wf_prefixes_known(const wf_prefixes *p, wf_prefix wanted);
// Whether pending tokens of a running sequence would soon save work on it.
bool wf_prefixes_are_coming(const wf_prefixes *p, wf_prefix wanted);
// A sequence of its scope, with as many of its tokens as need no evaluation.
weft_status wf_prefixes_start(weft_sequence **out, wf_prefixes *p, wf_prefix wanted, weft_error *err);
// Whether `s` could grow to `n_tokens` by eviction alone, and leave each of `n_others` a page to grow into.
bool wf_prefixes_fit(wf_prefixes *p, const weft_sequence *s, size_t n_tokens, size_t n_others);
// weft_sequence_append, which first evicts as much as it must.
weft_status wf_prefixes_append(wf_prefixes *p, weft_sequence *s, const weft_token *tokens, size_t n_tokens,
                               weft_error *err);
// Takes over a sequence that is no longer needed.
void wf_prefixes_keep(wf_prefixes *p, weft_sequence *s);
// Drops the last page of the oldest idle sequence. False if there is none.
bool wf_prefixes_evict(wf_prefixes *p);
// The room that all sequences take, in tokens.
size_t wf_prefixes_held(const wf_prefixes *p);
