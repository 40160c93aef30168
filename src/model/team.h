// Processes, called ranks, that each hold a range of every matrix's rows and run every pass together. No sum
// crosses ranks, so no bit changes. Rank 0 leads: it alone has sequences, and orders the others about.
#pragma once

#include "base/error.h"

enum { WF_MAX_RANKS = 256, WF_ORDER_WORDS = 512 };

// The program fills in the first part. Its callbacks do not fail: they end the process if a rank is lost.
typedef struct {
    size_t rank, n_ranks;
    size_t n_threads; // in place of the default, for ranks that share cores
    // Rank r has the bytes from starts[r] to starts[r + 1], and gets the others' unless only the leader does.
    void (*gather)(void *user, uint8_t *bytes, const size_t *starts, bool leader_only);
    // From the leader.
    void (*broadcast)(void *user, void *bytes, size_t n_bytes);
    void *user;

    bool has_engine;
    uint32_t words[WF_ORDER_WORDS];
    size_t n_words; // that the leader has yet to send, or a follower to read
} wf_team;

// A NULL team is one process.
static inline size_t wf_rank_count(const wf_team *t) { return t ? t->n_ranks : 1; }
static inline size_t wf_own_rank(const wf_team *t) { return t ? t->rank : 0; }
static inline bool wf_leads(const wf_team *t) { return t && t->rank == 0; }

// Shares `n` things among the ranks, and gives the first of a rank's. `rank` may be the count.
static inline size_t wf_rank_start(const wf_team *t, size_t rank, size_t n) {
    return n * rank / wf_rank_count(t);
}

// Gives every rank the status of the lowest one that failed, and its message, which names a follower.
weft_status wf_team_agree(wf_team *t, weft_status own, weft_error *err);

// Orders are a stream of words, which starts each with its kind.
typedef enum {
    WF_ORDER_DISMISS,
    WF_ORDER_START_ENGINE,
    WF_ORDER_END_ENGINE,
    WF_ORDER_PASS,
    WF_ORDER_COPY_PAGE,
    WF_ORDER_ZERO_PAGE,
    WF_ORDER_FILL_PAGE,
} wf_order;

// The leader's words wait until a block is full or is sent.
void wf_order_put(wf_team *t, size_t word);
uint32_t wf_order_get(wf_team *t);
// Both sides call this at the same place in the stream, before the followers must act.
void wf_order_send(wf_team *t);
