// Follows the values in a text, byte by byte, to tell when an item of a set or a name of an object comes
// twice. The grammar sees to the syntax.
//
// A value's hash does not depend on white space, escapes, the spelling of numbers or the order of names. An
// item's atoms are the hashes of its parts and of each start of its strings, with their paths. If it has one
// that no earlier item had, it is new, however it goes on.
#pragma once

#include "text/grammar/job.h"
#include "text/grammar/styles.h"

typedef struct {
    const wf_style *style; // NULL outside any container
    uint64_t id, step;     // the second is the present item's index or name
    uint64_t sum;          // of the hashes of its values so far, each with its step
    uint32_t parent;       // in `frames`, counting from 1
    uint32_t n_sets;       // that are open, this one too
    bool is_object, is_distinct, awaits_name;
} wf_frame;

// What outlines remember. It only grows, so an outline that was copied earlier can cut it back.
typedef struct {
    wf_arena *arena;
    WF_LIST(wf_frame) frames;
    WF_LIST(struct wf_known_hash) hashes;
    wf_words buckets; // the last such hash, counting from 1
} wf_outline_store;

// Starts zeroed, outside any container that matters.
typedef struct {
    wf_frame top;
    uint64_t n_opened;
    uint64_t stale_sets; // a bit for each open set whose present item may yet be an earlier one
    bool is_name_stale;
    const wf_quoting *quoting; // NULL outside a string
    uint64_t hash;             // of the string so far
    uint8_t n_mark_bytes;      // of the mark that opens or closes it
    bool is_opening;
    uint8_t n_held; // bytes of an escape, a number or a word
    char held[40];
    size_t n_frames, n_hashes; // in the store
} wf_outline;

static inline bool wf_is_opener(char byte) { return byte == '[' || byte == '{' || byte == '('; }

// Reads one byte, and returns false if it ends a repeat. If it opens a container that must have none, `style`
// is that container's; otherwise it is NULL. Outlines that were read further than this one are no longer
// valid.
bool wf_outline_read(wf_outline *o, wf_outline_store *store, char byte, const wf_style *style);

// If so, no repeat can end before there has been another comma.
static inline bool wf_outline_is_safe(const wf_outline *o) { return !o->stale_sets && !o->is_name_stale; }
