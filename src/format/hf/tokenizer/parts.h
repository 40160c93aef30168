// The parts of reading a Hugging Face tokenizer. jansson's getters accept NULL and values of the wrong type,
// so a field that is absent and one that is damaged take the same path.
#pragma once

#include "format/tokens.h"

#include <jansson.h>
#include <strings.h>

// A file that the folder lacks is NULL.
typedef struct {
    size_t n_vocab;
    const json_t *config;
    json_t *tokenizer, *tokenizer_config, *special_tokens_map, *added_tokens, *generation_config,
        *chat_template;
} wf_hf_tokenizer_files;

typedef enum {
    WF_HF_BPE, // over bytes, or over characters without byte fallback
    WF_HF_SENTENCEPIECE,
    WF_HF_GEMMA_BPE,
    WF_HF_WORDPIECE,
    WF_HF_UNIGRAM,
} wf_hf_kind;

// Makes the tokenizer.json that goes with a vocab.txt.
weft_status wf_hf_read_vocab_txt(json_t **tokenizer, const char *path, const json_t *tokenizer_config,
                                 weft_error *err);
// Extends the added tokens of `files->tokenizer` by those that only the other files have.
weft_status wf_hf_add_listed_tokens(const wf_hf_tokenizer_files *files, weft_error *err);

// These set the kind of tokenizer and its way of cutting text, from the steps in tokenizer.json.
weft_status wf_hf_set_bpe(wf_metadata *m, wf_hf_kind *kind, const wf_hf_tokenizer_files *files,
                          weft_error *err);
weft_status wf_hf_set_wordpiece(wf_metadata *m, const wf_hf_tokenizer_files *files, weft_error *err);
weft_status wf_hf_set_unigram(wf_metadata *m, const json_t *tokenizer, weft_error *err);
// Sets the tokens, their types and habits, and Unigram's scores.
weft_status wf_hf_set_vocab(wf_metadata *m, const json_t *tokenizer, size_t n_vocab, wf_hf_kind kind,
                            weft_error *err);
// Sets BPE's merges, and for SentencePiece the scores that come closest to them.
weft_status wf_hf_set_merges(wf_metadata *m, const json_t *model, size_t n_vocab, wf_hf_kind kind,
                             weft_error *err);
// Sets the ids of BOS, EOS and the like, and whether they are added to a text.
weft_status wf_hf_set_roles(wf_metadata *m, const wf_hf_tokenizer_files *files, wf_hf_kind kind,
                            weft_error *err);

// Fails as unsupported, quoting `steps`.
weft_status wf_hf_refuse(const char *what, const json_t *steps, weft_error *err);
weft_status wf_hf_set_kind(wf_metadata *m, const char *kind, const char *pretokenizer, weft_error *err);
// If the normalizer's step at `*index` has that type, sets `key` to true and moves past the step.
weft_status wf_hf_take_flag_step(wf_metadata *m, const char *key, const char *type, const json_t *stage,
                                 size_t *index, weft_error *err);
// "always", "first" or "never". NULL unless the step is a Metaspace with the usual mark.
const char *wf_hf_prepend_scheme(const json_t *step);
weft_status wf_hf_set_prepend_scheme(wf_metadata *m, const char *scheme, weft_error *err);

static inline wf_string wf_hf_string(const json_t *value) {
    return (wf_string){json_string_value(value), json_string_length(value)};
}

// "" if there is no such string.
static inline const char *wf_hf_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool wf_hf_text_is(const json_t *object, const char *key, const char *expected) {
    return strcmp(wf_hf_text(object, key), expected) == 0;
}

static inline bool wf_hf_is(const json_t *step, const char *type) {
    return wf_hf_text_is(step, "type", type);
}

// tokenizer_config.json, if the name of its class, or else the model's type, starts with `name`; else NULL.
// In transformers, such a class lets some of its settings override tokenizer.json.
static inline const json_t *wf_hf_config_of_class(const wf_hf_tokenizer_files *files, const char *name) {
    const char *stated = wf_hf_text(files->tokenizer_config, "tokenizer_class");
    if (!*stated) stated = wf_hf_text(files->config, "model_type");
    return strncasecmp(stated, name, strlen(name)) == 0 ? files->tokenizer_config : NULL;
}

// A token is named by its spelling, or by an object that has it as 'content'.
static inline const char *wf_hf_spelling(const json_t *name) {
    return json_is_string(name) ? json_string_value(name) : wf_hf_text(name, "content");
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
    if (wf_hf_is(stage, "Sequence")) return json_array_get(json_object_get(stage, list), index);
    return index == 0 && !json_is_null(stage) ? stage : NULL;
}

// NULL unless the stage has exactly one step.
static inline const json_t *wf_hf_only_step(const json_t *stage, const char *list) {
    return wf_hf_step(stage, list, 1) ? NULL : wf_hf_step(stage, list, 0);
}
