#include "text/grammar/styles.h"

#include <string.h>

#define GEMMA_MARK "<|\"|>"
#define END_TAG "\n</parameter>"
// The tag without its line end, and what follows it without the tag. calls/tags.c reads the same.
#define NEAR_END_TAGS                                                                                        \
    "</parameter>[ \\t\\r\\n]*<(parameter=|/function>)|\\n<parameter=|\\n</function>[ "                      \
    "\\t\\r\\n]*</tool_call>"
#define NOT_IN_NAMES " \"',<[]{}()"

const wf_quoting WF_QUOTINGS[WF_N_QUOTINGS] = {
    [WF_JSON_QUOTES] = {.mark = "\""},
    [WF_PYTHON_QUOTES] = {.mark = "\"", .is_lax = true},
    [WF_PYTHON_APOSTROPHES] = {.mark = "'", .is_lax = true},
    [WF_PYTHON_NAME] = {.mark = "", .lacks = NOT_IN_NAMES "="},
    [WF_GEMMA_QUOTES] = {.mark = GEMMA_MARK, .ends_at = GEMMA_MARK},
    [WF_GEMMA_NAME] = {.mark = "", .lacks = NOT_IN_NAMES ":"},
    [WF_TAGGED_TEXT] = {.mark = "", .ends_at = END_TAG, .near_ends = NEAR_END_TAGS},
    [WF_TAGGED_NAME] = {.mark = "", .lacks = ">"},
};

#define BRACES .open = "{", .before_key = "", .after_key = ":", .after_value = "", .close = "}"

const wf_style WF_STYLES[WF_N_STYLES] = {
    [WF_JSON_STYLE] = {.quotings = {WF_JSON_QUOTES}, .keys = WF_JSON_STYLE, .inner = WF_JSON_STYLE, BRACES},

    [WF_PYTHON_ARGUMENTS] = {.keys = WF_PYTHON_KEY,
                             .inner = WF_PYTHON_VALUE,
                             .open = "(",
                             .before_key = "",
                             .after_key = "=",
                             .after_value = "",
                             .close = ")"},
    [WF_PYTHON_KEY] = {.quotings = {WF_JSON_QUOTES, WF_PYTHON_NAME}},
    [WF_PYTHON_VALUE] = {.quotings = {WF_PYTHON_QUOTES, WF_PYTHON_APOSTROPHES},
                         .has_python_words = true,
                         .keys = WF_PYTHON_VALUE,
                         .inner = WF_PYTHON_VALUE,
                         BRACES},

    [WF_GEMMA_STYLE] = {.quotings = {WF_GEMMA_QUOTES, WF_JSON_QUOTES},
                        .has_python_words = true,
                        .keys = WF_GEMMA_KEY,
                        .inner = WF_GEMMA_STYLE,
                        BRACES},
    [WF_GEMMA_KEY] = {.quotings = {WF_GEMMA_QUOTES, WF_JSON_QUOTES, WF_GEMMA_NAME}},

    [WF_TAGGED_ARGUMENTS] = {.keys = WF_TAGGED_KEY,
                             .inner = WF_TAGGED_VALUE,
                             .open = "",
                             .before_key = "<parameter=",
                             .after_key = ">",
                             .after_value = "</parameter>",
                             .close = "",
                             .is_tagged = true},
    [WF_TAGGED_KEY] = {.quotings = {WF_TAGGED_NAME}},
    [WF_TAGGED_VALUE] = {.quotings = {WF_TAGGED_TEXT},
                         .has_python_words = true,
                         .keys = WF_JSON_STYLE,
                         .inner = WF_JSON_STYLE,
                         BRACES},
};

bool wf_name_may_have(const wf_quoting *q, char byte) {
    return (unsigned char)byte >= ' ' && !strchr(q->lacks, byte);
}

bool wf_quoting_holds(const wf_quoting *q, const char *text, size_t n_bytes) {
    const size_t n_end = q->ends_at ? strlen(q->ends_at) : 0;
    for (size_t i = 0; i < n_bytes; i++) {
        if (q->lacks && !wf_name_may_have(q, text[i])) return false;
        if (q->ends_at && n_end <= n_bytes - i && memcmp(text + i, q->ends_at, n_end) == 0) return false;
    }
    return n_bytes > 0 || !q->lacks;
}
