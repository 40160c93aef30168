#include "format/hf/tokenizer/parts.h"

#include "format/json/json.h"

#include <stdlib.h>

// A long string, such as a precompiled normaliser, would push the other steps out of the message.
static void shorten_strings(char *text) {
    enum { MAX_RUN = 300 };
    size_t n = 0, run = 0;
    for (const char *c = text; *c; c++) {
        run = *c == '"' ? 0 : run + 1;
        if (run <= MAX_RUN) text[n++] = *c;
    }
    text[n] = '\0';
}

weft_status wf_hf_refuse(const char *what, const json_t *steps, weft_error *err) {
    char *text = steps ? wf_json_dump(steps, JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII) : NULL;
    if (text) shorten_strings(text);
    wf_error_set(err, WEFT_UNSUPPORTED, "this %s is not supported: %.700s", what, text ? text : "null");
    free(text);
    return WEFT_UNSUPPORTED;
}

weft_status wf_hf_set_kind(wf_metadata *m, const char *kind, const char *pretokenizer, weft_error *err) {
    WF_TRY(wf_metadata_set_text(m, WF_TOKENIZER_KEY("model"), kind, err));
    return wf_metadata_set_text(m, WF_TOKENIZER_KEY("pre"), pretokenizer, err);
}

weft_status wf_hf_take_flag_step(wf_metadata *m, const char *key, const char *type, const json_t *stage,
                                 size_t *index, weft_error *err) {
    if (!wf_hf_is(wf_hf_step(stage, "normalizers", *index), type)) return WEFT_OK;
    ++*index;
    return wf_metadata_set_bool(m, key, true, err);
}

const char *wf_hf_prepend_scheme(const json_t *step) {
    if (!wf_hf_is(step, "Metaspace") || !wf_hf_text_is(step, "replacement", WF_SPACE_MARK)) return NULL;
    if (!wf_hf_flag(step, "add_prefix_space", true)) return "never";
    return *wf_hf_text(step, "prepend_scheme") ? wf_hf_text(step, "prepend_scheme") : "always";
}

weft_status wf_hf_set_prepend_scheme(wf_metadata *m, const char *scheme, weft_error *err) {
    WF_TRY(wf_metadata_set_bool(m, WF_TOKENIZER_KEY("add_space_prefix"), strcmp(scheme, "never") != 0, err));
    return wf_metadata_set_text(m, WF_PREPEND_SCHEME_KEY, scheme, err);
}
