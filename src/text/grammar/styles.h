// Ways to write a JSON value, as models do in their tool calls. The schema compiler builds rules from these
// tables, and calls/ reads the text back by them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    WF_NO_QUOTES, // for numbers, and to end a list
    WF_JSON_QUOTES,
    WF_PYTHON_QUOTES,
    WF_PYTHON_APOSTROPHES,
    WF_PYTHON_NAME,
    WF_GEMMA_QUOTES,
    WF_GEMMA_NAME,
    WF_TAGGED_TEXT,
    WF_TAGGED_NAME,
    WF_N_QUOTINGS
} wf_quoting_id;

// A string has JSON's escapes, unless `ends_at` or `lacks` is set.
typedef struct {
    const char *mark;      // before and after it
    bool is_lax;           // it may also have \' and raw line ends and tabs
    const char *ends_at;   // a text that it cannot hold, and whose first byte does not recur
    const char *near_ends; // a pattern for more such texts, or NULL
    const char *lacks;     // it is not empty, and has neither these nor control characters
} wf_quoting;

extern const wf_quoting WF_QUOTINGS[WF_N_QUOTINGS];

static inline bool wf_has_escapes(const wf_quoting *q) { return !q->ends_at && !q->lacks; }
// Whether a name, which has `lacks`, may have this byte.
bool wf_name_may_have(const wf_quoting *q, char byte);
bool wf_quoting_holds(const wf_quoting *q, const char *text, size_t n_bytes);

typedef enum {
    WF_JSON_STYLE,
    WF_PYTHON_ARGUMENTS, // (port='Brest', days=[1, 2])
    WF_PYTHON_KEY,
    WF_PYTHON_VALUE,
    WF_GEMMA_STYLE, // {days:[1,2],port:<|"|>Brest<|"|>}
    WF_GEMMA_KEY,
    WF_TAGGED_ARGUMENTS, // <parameter=port>\nBrest\n</parameter>\n
    WF_TAGGED_KEY,
    WF_TAGGED_VALUE,
    WF_N_STYLES
} wf_style_id;

typedef struct {
    wf_quoting_id quotings[4];
    bool has_python_words;   // True, False and None, beside JSON's
    wf_style_id keys, inner; // for the parts of an object or an array
    // An object's punctuation.
    const char *open, *before_key, *after_key, *after_value, *close;
    bool is_tagged; // it has no commas and no free white space
} wf_style;

extern const wf_style WF_STYLES[WF_N_STYLES];
