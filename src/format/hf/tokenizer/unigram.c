// The steps of a Unigram tokenizer. Releases of transformers have written four ways to treat spaces.
#include "format/hf/tokenizer/parts.h"

#include <stdlib.h>

// `out` has room for the text's length. False if the text is not base64.
static bool decode_base64(char *out, size_t *n_bytes, const char *text) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t bits = 0, n_bits = 0;
    for (*n_bytes = 0; *text && *text != '='; text++) {
        const char *digit = strchr(digits, *text);
        if (!digit) return false;
        bits = bits << 6 | (uint32_t)(digit - digits);
        n_bits += 6;
        if (n_bits < 8) continue;
        n_bits -= 8;
        out[(*n_bytes)++] = (char)(bits >> n_bits & 0xFF);
    }
    return true;
}

static weft_status set_charsmap(wf_metadata *m, const char *base64, weft_error *err) {
    if (!*base64) return WEFT_OK;
    char *bytes = malloc(strlen(base64));
    if (!bytes) return wf_fail_memory(err, "reading the normalizer");
    size_t n_bytes;
    const weft_status status =
        decode_base64(bytes, &n_bytes, base64)
            ? wf_metadata_set_bytes(m, WF_CHARSMAP_KEY, (wf_string){bytes, n_bytes}, err)
            : wf_fail(err, WEFT_BAD_MODEL, "'precompiled_charsmap' is not base64");
    free(bytes);
    return status == WEFT_OK ? wf_metadata_set_bool(m, WF_BY_GRAPHEME_KEY, true, err) : status;
}

static bool strips_right(const json_t *step) {
    return wf_hf_is(step, "Strip") && !wf_hf_flag(step, "strip_left", true) &&
           wf_hf_flag(step, "strip_right", true);
}

static bool joins_spaces(const json_t *step) {
    return wf_hf_is(step, "Replace") && wf_hf_text_is(json_object_get(step, "pattern"), "Regex", " {2,}") &&
           (wf_hf_text_is(step, "content", " ") || wf_hf_text_is(step, "content", WF_SPACE_MARK));
}

static weft_status set_normalizer(wf_metadata *m, wf_space_rule *rule, const json_t *stage, weft_error *err) {
    size_t i = 0;
    WF_TRY(wf_hf_take_flag_step(m, WF_NFC_KEY, "NFC", stage, &i, err));
    if (wf_hf_is(wf_hf_step(stage, "normalizers", i), "Precompiled"))
        WF_TRY(
            set_charsmap(m, wf_hf_text(wf_hf_step(stage, "normalizers", i++), "precompiled_charsmap"), err));
    const bool strips = strips_right(wf_hf_step(stage, "normalizers", i));
    const bool joins = joins_spaces(wf_hf_step(stage, "normalizers", i + strips));
    *rule = strips ? WF_STRIP_LAST_SPACES : joins ? WF_JOIN_SPACES : WF_KEEP_SPACES;
    if (strips > joins || wf_hf_step(stage, "normalizers", i + strips + joins))
        return wf_hf_refuse("normalizer", stage, err);
    const char *run = wf_hf_text(wf_hf_step(stage, "normalizers", i + strips), "content");
    return joins ? wf_metadata_set_text(m, WF_SPACE_RUN_KEY, run, err) : WEFT_OK;
}

weft_status wf_hf_set_unigram(wf_metadata *m, const json_t *tokenizer, weft_error *err) {
    static const char *const rule_names[] = {WF_SPACE_RULE_NAMES};
    if (!json_is_array(json_object_get(json_object_get(tokenizer, "model"), "vocab")))
        return wf_fail(err, WEFT_BAD_MODEL, "'model' lacks its 'vocab'");
    WF_TRY(wf_hf_set_kind(m, "t5", "default", err));
    wf_space_rule rule;
    WF_TRY(set_normalizer(m, &rule, json_object_get(tokenizer, "normalizer"), err));
    const json_t *stage = json_object_get(tokenizer, "pre_tokenizer");
    const bool splits = wf_hf_is(wf_hf_step(stage, "pretokenizers", 0), "WhitespaceSplit");
    const json_t *step = wf_hf_step(stage, "pretokenizers", splits);
    const char *scheme = wf_hf_prepend_scheme(step);
    if (!scheme || !wf_hf_flag(step, "split", true) || (splits && strcmp(scheme, "always") != 0) ||
        wf_hf_step(stage, "pretokenizers", splits + 1))
        return wf_hf_refuse("pre-tokenizer", stage, err);
    if (splits) rule = WF_SPLIT_AT_SPACES;
    WF_TRY(wf_hf_set_prepend_scheme(m, scheme, err));
    WF_TRY(
        wf_metadata_set_bool(m, WF_TOKENIZER_KEY("remove_extra_whitespaces"), rule != WF_KEEP_SPACES, err));
    return wf_metadata_set_text(m, WF_SPACE_RULE_KEY, rule_names[rule], err);
}
