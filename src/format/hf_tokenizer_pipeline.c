// Recognises the steps of a tokenizer.json as a tokenizer that GGUF can name.
#include "format/hf_tokenizer_parts.h"

#include "format/pretokenizers.h"

#include <stdlib.h>

static weft_status refuse(const char *what, const json_t *steps, weft_error *err) {
    char *text = steps ? json_dumps(steps, JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII) : NULL;
    wf_error_set(err, WEFT_UNSUPPORTED, "this %s is not supported: %.700s", what, text ? text : "null");
    free(text);
    return WEFT_UNSUPPORTED;
}

static bool is(const json_t *step, const char *type) { return wf_hf_text_is(step, "type", type); }

static weft_status check_model(const json_t *model, weft_error *err) {
    // Early files do not name their type.
    if (!is(model, "BPE") && !is(model, ""))
        return wf_fail(err, WEFT_UNSUPPORTED, "the tokenizer kind '%s' is not supported",
                       wf_hf_text(model, "type"));
    if (!json_is_object(json_object_get(model, "vocab")) || !json_is_array(json_object_get(model, "merges")))
        return wf_fail(err, WEFT_BAD_MODEL, "'model' lacks its 'vocab' or its 'merges'");
    if (*wf_hf_text(model, "continuing_subword_prefix") || *wf_hf_text(model, "end_of_word_suffix"))
        return wf_fail(err, WEFT_UNSUPPORTED, "BPE with a subword prefix or a word suffix is not supported");
    return WEFT_OK;
}

// The pattern that a step before ByteLevel cuts by, or NULL if it does something else.
static const char *pattern_of(const json_t *step) {
    if (is(step, "Digits")) return wf_hf_flag(step, "individual_digits", false) ? "\\p{N}" : "\\p{N}+";
    if (!is(step, "Split")) return NULL;
    const char *pattern = wf_hf_text(json_object_get(step, "pattern"), "Regex");
    if (!wf_hf_flag(step, "invert", false))
        return wf_hf_text_is(step, "behavior", "Isolated") ? pattern : NULL;
    // Dropping the gaps changes nothing if there are none, as with the patterns that have both these parts.
    const bool has_no_gaps = strstr(pattern, "| ?[^\\s\\p{L}\\p{N}]+") && strstr(pattern, "(?!\\S)|\\s+");
    return wf_hf_text_is(step, "behavior", "Removed") && has_no_gaps ? pattern : NULL;
}

static const wf_pretokenizer *recognise(const json_t *stage, bool ignore_merges) {
    const char *patterns[WF_MAX_PATTERNS];
    for (size_t n = 0; n < WF_MAX_PATTERNS; n++) {
        const json_t *step = wf_hf_step(stage, "pretokenizers", n);
        if (is(step, "ByteLevel")) {
            if (wf_hf_flag(step, "add_prefix_space", true) || wf_hf_step(stage, "pretokenizers", n + 1))
                return NULL;
            patterns[n] = WF_GPT2_PATTERN;
            return wf_pretokenizer_matching(patterns, n + wf_hf_flag(step, "use_regex", true), ignore_merges);
        }
        patterns[n] = pattern_of(step);
        if (!patterns[n]) return NULL;
    }
    return NULL;
}

static weft_status set_byte_bpe(wf_metadata *m, const json_t *tokenizer, weft_error *err) {
    const json_t *normalizer = json_object_get(tokenizer, "normalizer");
    const json_t *stage = json_object_get(tokenizer, "pre_tokenizer");
    if (wf_hf_step(normalizer, "normalizers", 0)) return refuse("normalizer", normalizer, err);
    const bool ignore_merges = wf_hf_flag(json_object_get(tokenizer, "model"), "ignore_merges", false);
    const wf_pretokenizer *rules = recognise(stage, ignore_merges);
    if (!rules && recognise(stage, !ignore_merges))
        return refuse(ignore_merges ? "pre-tokenizer with ignore_merges"
                                    : "pre-tokenizer without ignore_merges",
                      stage, err);
    if (!rules) return refuse("pre-tokenizer", stage, err);
    WF_TRY(wf_metadata_set_text(m, WF_TOKENIZER_KEY("model"), "gpt2", err));
    return wf_metadata_set_text(m, WF_TOKENIZER_KEY("pre"), rules->name, err);
}

// Whether the normalizer only marks spaces, perhaps after putting one first.
static bool read_space_normalizer(bool *adds_space, const json_t *stage) {
    const json_t *first = wf_hf_step(stage, "normalizers", 0);
    *adds_space = is(first, "Prepend") && wf_hf_text_is(first, "prepend", WF_SPACE_MARK);
    const size_t index = *adds_space ? 1 : 0;
    const json_t *step = wf_hf_step(stage, "normalizers", index);
    return is(step, "Replace") && wf_hf_text_is(json_object_get(step, "pattern"), "String", " ") &&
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

// Whether the pre-tokenizer does the same. GGUF cannot ask for a cut at each mark, so that must not matter.
static bool read_metaspace(bool *adds_space, const json_t *stage, const json_t *model) {
    const json_t *step = wf_hf_step(stage, "pretokenizers", 0);
    *adds_space =
        wf_hf_flag(step, "add_prefix_space", true) && !wf_hf_text_is(step, "prepend_scheme", "never");
    return is(step, "Metaspace") && wf_hf_text_is(step, "replacement", WF_SPACE_MARK) &&
           !wf_hf_step(stage, "pretokenizers", 1) &&
           !(wf_hf_flag(step, "split", true) && has_token_across_mark(model));
}

static weft_status set_sentencepiece(wf_metadata *m, const json_t *tokenizer, weft_error *err) {
    const json_t *normalizer = json_object_get(tokenizer, "normalizer");
    const json_t *stage = json_object_get(tokenizer, "pre_tokenizer"),
                 *model = json_object_get(tokenizer, "model");
    bool adds_space;
    if (wf_hf_step(normalizer, "normalizers", 0)) {
        if (!read_space_normalizer(&adds_space, normalizer)) return refuse("normalizer", normalizer, err);
        if (wf_hf_step(stage, "pretokenizers", 0)) return refuse("pre-tokenizer", stage, err);
    } else if (!read_metaspace(&adds_space, stage, model)) {
        return refuse("pre-tokenizer", stage, err);
    }
    if (wf_hf_flag(model, "ignore_merges", false))
        return wf_fail(err, WEFT_UNSUPPORTED, "ignore_merges with byte_fallback is not supported");
    WF_TRY(wf_metadata_set_text(m, WF_TOKENIZER_KEY("model"), "llama", err));
    WF_TRY(wf_metadata_set_text(m, WF_TOKENIZER_KEY("pre"), "default", err));
    return wf_metadata_set_bool(m, WF_TOKENIZER_KEY("add_space_prefix"), adds_space, err);
}

static bool is_byte_level(const json_t *stage) {
    for (size_t i = 0; wf_hf_step(stage, "pretokenizers", i); i++)
        if (is(wf_hf_step(stage, "pretokenizers", i), "ByteLevel")) return true;
    return false;
}

weft_status wf_hf_set_pipeline(wf_metadata *m, bool *is_sentencepiece, const json_t *tokenizer,
                               weft_error *err) {
    const json_t *model = json_object_get(tokenizer, "model");
    WF_TRY(check_model(model, err));
    *is_sentencepiece = wf_hf_flag(model, "byte_fallback", false) &&
                        !is_byte_level(json_object_get(tokenizer, "pre_tokenizer"));
    return *is_sentencepiece ? set_sentencepiece(m, tokenizer, err) : set_byte_bpe(m, tokenizer, err);
}
