// Recognises the steps of a BPE tokenizer.json as a tokenizer that GGUF can name.
#include "format/hf/tokenizer/parts.h"

#include "format/pretokenizers.h"

static weft_status check_model(const json_t *model, weft_error *err) {
    if (!json_is_object(json_object_get(model, "vocab")) || !json_is_array(json_object_get(model, "merges")))
        return wf_fail(err, WEFT_BAD_MODEL, "'model' lacks its 'vocab' or its 'merges'");
    if (*wf_hf_text(model, "continuing_subword_prefix") || *wf_hf_text(model, "end_of_word_suffix"))
        return wf_fail(err, WEFT_UNSUPPORTED, "BPE with a subword prefix or a word suffix is not supported");
    if (json_number_value(json_object_get(model, "dropout")) > 0)
        return wf_fail(err, WEFT_UNSUPPORTED, "BPE with dropout is not supported");
    return WEFT_OK;
}

// The pattern that a step before ByteLevel cuts by, or NULL if it does something else.
static const char *pattern_of(const json_t *step) {
    if (wf_hf_is(step, "Digits")) return wf_hf_flag(step, "individual_digits", false) ? "\\p{N}" : "\\p{N}+";
    if (!wf_hf_is(step, "Split")) return NULL;
    const char *pattern = wf_hf_text(json_object_get(step, "pattern"), "Regex");
    if (!wf_hf_flag(step, "invert", false))
        return wf_hf_text_is(step, "behavior", "Isolated") ? pattern : NULL;
    // Dropping the gaps changes nothing if there are none, as with the patterns that have both these parts.
    const bool has_no_gaps = strstr(pattern, "| ?[^\\s\\p{L}\\p{N}]+") && strstr(pattern, "(?!\\S)|\\s+");
    return wf_hf_text_is(step, "behavior", "Removed") && has_no_gaps ? pattern : NULL;
}

static const wf_pretokenizer *recognise(const json_t *stage, bool ignore_merges, const char *model_type) {
    const char *patterns[WF_MAX_PATTERNS];
    for (size_t n = 0; n < WF_MAX_PATTERNS; n++) {
        const json_t *step = wf_hf_step(stage, "pretokenizers", n);
        if (wf_hf_is(step, "ByteLevel")) {
            if (wf_hf_flag(step, "add_prefix_space", true) || wf_hf_step(stage, "pretokenizers", n + 1))
                return NULL;
            patterns[n] = WF_GPT2_PATTERN;
            return wf_pretokenizer_matching(patterns, n + wf_hf_flag(step, "use_regex", true), ignore_merges,
                                            model_type);
        }
        patterns[n] = pattern_of(step);
        if (!patterns[n]) return NULL;
    }
    return NULL;
}

static weft_status set_normal_form(wf_metadata *m, const json_t *stage, weft_error *err) {
    size_t i = 0;
    WF_TRY(wf_hf_take_flag_step(m, WF_NFC_KEY, "NFC", stage, &i, err));
    WF_TRY(wf_hf_take_flag_step(m, WF_LOWERCASE_KEY, "Lowercase", stage, &i, err));
    return wf_hf_step(stage, "normalizers", i) ? wf_hf_refuse("normalizer", stage, err) : WEFT_OK;
}

static weft_status set_byte_bpe(wf_metadata *m, const json_t *stage, bool ignore_merges,
                                const char *model_type, weft_error *err) {
    const wf_pretokenizer *rules = recognise(stage, ignore_merges, model_type);
    if (!rules) return wf_hf_refuse("pre-tokenizer", stage, err);
    WF_TRY(wf_hf_set_kind(m, "gpt2", rules->name, err));
    if (ignore_merges == ((rules->flags & WF_PRE_IGNORES_MERGES) != 0)) return WEFT_OK;
    return wf_metadata_set_bool(m, WF_IGNORE_MERGES_KEY, ignore_merges, err);
}

// Whether the normalizer only marks spaces, perhaps after putting one first.
static bool read_space_normalizer(bool *adds_space, const json_t *stage) {
    const json_t *first = wf_hf_step(stage, "normalizers", 0);
    *adds_space = wf_hf_is(first, "Prepend") && wf_hf_text_is(first, "prepend", WF_SPACE_MARK);
    const size_t index = *adds_space ? 1 : 0;
    const json_t *step = wf_hf_step(stage, "normalizers", index);
    return wf_hf_is(step, "Replace") && wf_hf_text_is(json_object_get(step, "pattern"), "String", " ") &&
           wf_hf_text_is(step, "content", WF_SPACE_MARK) && !wf_hf_step(stage, "normalizers", index + 1);
}

static bool has_token_across_mark(const json_t *model) {
    const char *spelling;
    json_t *id;
    json_object_foreach(json_object_get(model, "vocab"), spelling, id) {
        if (*spelling && strstr(spelling + 1, WF_SPACE_MARK)) return true;
    }
    return false;
}

// Whether the stage does nothing, or cuts at the spaces that the normalizer has already replaced.
static bool is_idle(const json_t *stage) {
    const json_t *step = wf_hf_only_step(stage, "pretokenizers");
    return !wf_hf_step(stage, "pretokenizers", 0) ||
           (wf_hf_is(step, "Split") && wf_hf_text_is(json_object_get(step, "pattern"), "String", " ") &&
            !wf_hf_flag(step, "invert", false));
}

static weft_status set_spacing(wf_metadata *m, bool *adds_space, const wf_hf_tokenizer_files *files,
                               weft_error *err) {
    const json_t *tokenizer = files->tokenizer;
    const bool may_add_space = wf_hf_flag(wf_hf_config_of_class(files, "Llama"), "add_prefix_space", true);
    const json_t *normalizer = json_object_get(tokenizer, "normalizer");
    const json_t *stage = json_object_get(tokenizer, "pre_tokenizer");
    if (wf_hf_step(normalizer, "normalizers", 0)) {
        if (!read_space_normalizer(adds_space, normalizer))
            return wf_hf_refuse("normalizer", normalizer, err);
        if (!is_idle(stage)) return wf_hf_refuse("pre-tokenizer", stage, err);
        *adds_space &= may_add_space;
        return wf_metadata_set_bool(m, WF_TOKENIZER_KEY("add_space_prefix"), *adds_space, err);
    }
    // GGUF cannot ask for a cut at each mark, so that must not matter.
    const json_t *step = wf_hf_only_step(stage, "pretokenizers");
    const char *scheme = wf_hf_prepend_scheme(step);
    if (!scheme ||
        (wf_hf_flag(step, "split", true) && has_token_across_mark(json_object_get(tokenizer, "model"))))
        return wf_hf_refuse("pre-tokenizer", stage, err);
    if (!may_add_space) scheme = "never";
    *adds_space = strcmp(scheme, "never") != 0;
    return wf_hf_set_prepend_scheme(m, scheme, err);
}

static weft_status set_sentencepiece(wf_metadata *m, wf_hf_kind *kind, const wf_hf_tokenizer_files *files,
                                     const char *model_type, weft_error *err) {
    bool adds_space = false;
    WF_TRY(set_spacing(m, &adds_space, files, err));
    const bool is_gemma4 = !adds_space && strncmp(model_type, "gemma4", strlen("gemma4")) == 0;
    *kind = is_gemma4 ? WF_HF_GEMMA_BPE : WF_HF_SENTENCEPIECE;
    return is_gemma4 ? wf_hf_set_kind(m, "gemma4", "gemma4", err)
                     : wf_hf_set_kind(m, "llama", "default", err);
}

static bool is_byte_level(const json_t *stage) {
    for (size_t i = 0; wf_hf_step(stage, "pretokenizers", i); i++)
        if (wf_hf_is(wf_hf_step(stage, "pretokenizers", i), "ByteLevel")) return true;
    return false;
}

weft_status wf_hf_set_bpe(wf_metadata *m, wf_hf_kind *kind, const wf_hf_tokenizer_files *files,
                          weft_error *err) {
    const json_t *model = json_object_get(files->tokenizer, "model");
    const json_t *stage = json_object_get(files->tokenizer, "pre_tokenizer");
    const char *model_type = wf_hf_text(files->config, "model_type");
    WF_TRY(check_model(model, err));
    const bool ignore_merges = wf_hf_flag(model, "ignore_merges", false);
    if (ignore_merges && !is_byte_level(stage))
        return wf_fail(err, WEFT_UNSUPPORTED, "ignore_merges without ByteLevel is not supported");
    if (wf_hf_flag(model, "byte_fallback", false) && !is_byte_level(stage))
        return set_sentencepiece(m, kind, files, model_type, err);
    *kind = WF_HF_BPE;
    if (wf_hf_flag(wf_hf_config_of_class(files, "GPT2"), "add_prefix_space", false) ||
        wf_hf_flag(wf_hf_config_of_class(files, "Roberta"), "add_prefix_space", false))
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "'add_prefix_space' in tokenizer_config.json is not supported for byte-level BPE");
    WF_TRY(set_normal_form(m, json_object_get(files->tokenizer, "normalizer"), err));
    if (!wf_hf_is(wf_hf_only_step(stage, "pretokenizers"), "Whitespace"))
        return set_byte_bpe(m, stage, ignore_merges, model_type, err);
    if (wf_hf_flag(model, "fuse_unk", false))
        return wf_fail(err, WEFT_UNSUPPORTED, "fuse_unk without byte_fallback is not supported");
    return wf_hf_set_kind(m, "whitespace", "whitespace", err);
}
