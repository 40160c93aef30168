// The parts of reading a Hugging Face tokenizer. jansson's getters accept NULL and values of the wrong type,
// so a field that is absent and one that is damaged take the same path.
#pragma once

#include "format/tokens.h"

#include <jansson.h>

// A file that the folder lacks is NULL.
typedef struct {
    size_t n_vocab;
    const json_t *config;
    json_t *tokenizer, *tokenizer_config, *special_tokens_map, *generation_config, *chat_template;
} wf_hf_tokenizer_files;

// Sets the kind of tokenizer and its way of cutting text, from the steps in tokenizer.json.
weft_status wf_hf_set_pipeline(wf_metadata *m, bool *is_sentencepiece, const json_t *tokenizer,
                               weft_error *err);
// Sets the tokens, their types, and the merges or the scores.
weft_status wf_hf_set_vocab(wf_metadata *m, const json_t *tokenizer, size_t n_vocab, bool is_sentencepiece,
                            weft_error *err);
// Sets the ids of BOS, EOS and the like, and whether they are added to a text.
weft_status wf_hf_set_roles(wf_metadata *m, const wf_hf_tokenizer_files *files, weft_error *err);

// "" if there is no such string.
static inline const char *wf_hf_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool wf_hf_text_is(const json_t *object, const char *key, const char *expected) {
    return strcmp(wf_hf_text(object, key), expected) == 0;
}

static inline bool wf_hf_flag(const json_t *object, const char *key, bool otherwise) {
    const json_t *value = json_object_get(object, key);
    return json_is_boolean(value) ? json_is_true(value) : otherwise;
}

// Whether `value` is the id of a row of the embedding.
static inline bool wf_hf_is_id(const json_t *value, size_t n_vocab) {
    return json_is_integer(value) && json_integer_value(value) >= 0 &&
           (uint64_t)json_integer_value(value) < n_vocab;
}

// A stage of the pipeline is null, one step, or a Sequence that has its steps under `list`. NULL past the
// last.
static inline const json_t *wf_hf_step(const json_t *stage, const char *list, size_t index) {
    if (wf_hf_text_is(stage, "type", "Sequence")) return json_array_get(json_object_get(stage, list), index);
    return index == 0 && !json_is_null(stage) ? stage : NULL;
}
