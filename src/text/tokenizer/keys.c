#include "text/tokenizer/keys.h"

weft_status wf_read_optional_flag(bool *flag, const wf_metadata *m, const char *key, weft_error *err) {
    return wf_metadata_has(m, key) ? wf_metadata_bool(m, key, flag, err) : WEFT_OK;
}

weft_status wf_read_optional_choice(size_t *index, const char *const *names, const wf_metadata *m,
                                    const char *key, weft_error *err) {
    if (!wf_metadata_has(m, key)) return WEFT_OK;
    const char *name;
    WF_TRY(wf_metadata_text(m, key, &name, err));
    for (*index = 0; names[*index]; ++*index)
        if (strcmp(names[*index], name) == 0) return WEFT_OK;
    return wf_fail(err, WEFT_UNSUPPORTED, "'%s' is '%s', which is not supported", key, name);
}

weft_status wf_read_pretokenizer(const wf_pretokenizer **rules, const wf_metadata *m, weft_error *err) {
    const char *key = WF_TOKENIZER_KEY("pre"), *name;
    WF_TRY(wf_metadata_text(m, WF_TOKENIZER_KEY("model"), &name, err));
    // The other kinds of BPE have one pre-tokenizer each, of the same name.
    if (strcmp(name, "gpt2") == 0) {
        name = "";
        if (wf_metadata_has(m, key)) WF_TRY(wf_metadata_text(m, key, &name, err));
    }
    *rules = wf_pretokenizer_named(*name ? name : "default");
    return *rules ? WEFT_OK : wf_fail(err, WEFT_UNSUPPORTED, "the pre-tokenizer '%s' is not supported", name);
}
