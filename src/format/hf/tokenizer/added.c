// The added tokens that only a folder's other files list. transformers adds them to those of tokenizer.json.
#include "format/file.h"
#include "format/hf/tokenizer/parts.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    json_t *list;
    const json_t *vocab;
    json_t *known; // the spellings in `list`, as keys
    json_t *ids;   // and their ids
    bool is_short; // memory ran out
} added_tokens;

static void note(added_tokens *a, const char *content, json_int_t id) {
    char key[24];
    snprintf(key, sizeof key, "%lld", (long long)id);
    a->is_short |= json_object_set_new(a->known, content, json_true()) != 0;
    a->is_short |= json_object_set_new(a->ids, key, json_true()) != 0;
}

// A token that is there already, or whose id another has, is a leftover from another tokenizer.
static bool is_new(const added_tokens *a, const char *content, json_int_t id) {
    char key[24];
    snprintf(key, sizeof key, "%lld", (long long)id);
    if (id < 0 || !*content || json_object_get(a->known, content) || json_object_get(a->ids, key))
        return false;
    if ((size_t)id >= json_array_size(a->vocab) + json_object_size(a->vocab))
        return !json_object_get(a->vocab, content);
    const json_t *own_id = json_object_get(a->vocab, content);
    const char *own = json_string_value(json_array_get(json_array_get(a->vocab, (size_t)id), 0));
    return own_id ? json_integer_value(own_id) == id : own && strcmp(own, content) == 0;
}

// `flags` may be NULL.
static void add(added_tokens *a, const char *content, json_int_t id, const json_t *flags, bool is_special) {
    if (!is_new(a, content, id)) return;
    json_t *token = json_pack(
        "{sI,ss,sb,sb,sb,sb,sb}", "id", id, "content", content, "special", is_special, "normalized",
        wf_hf_flag(flags, "normalized", !is_special), "lstrip", wf_hf_flag(flags, "lstrip", false), "rstrip",
        wf_hf_flag(flags, "rstrip", false), "single_word", wf_hf_flag(flags, "single_word", false));
    a->is_short |= json_array_append_new(a->list, token) != 0;
    note(a, content, id);
}

// Gathers the spellings that a file gives a role, such as `pad_token`, or lists as special.
static void list_special(added_tokens *a, json_t *special, json_t *file) {
    const char *key;
    json_t *value;
    json_object_foreach(file, key, value) {
        const bool is_list = wf_name_ends_with(key, "_special_tokens");
        for (size_t i = 0; i < (is_list ? json_array_size(value) : wf_name_ends_with(key, "_token")); i++)
            a->is_short |=
                json_object_set_new(special, wf_hf_spelling(is_list ? json_array_get(value, i) : value),
                                    json_true()) != 0;
    }
}

// Older releases wrote added_tokens.json, from spellings to ids, in place of a list in tokenizer_config.json.
static void add_old_list(added_tokens *a, const wf_hf_tokenizer_files *f) {
    json_t *special = json_object(), *id;
    a->is_short |= !special;
    list_special(a, special, f->tokenizer_config);
    list_special(a, special, f->special_tokens_map);
    const char *content;
    json_object_foreach(f->added_tokens, content, id) {
        if (json_is_integer(id))
            add(a, content, json_integer_value(id), NULL, json_object_get(special, content) != NULL);
    }
    json_decref(special);
}

weft_status wf_hf_add_listed_tokens(const wf_hf_tokenizer_files *f, weft_error *err) {
    json_t *listed = json_object_get(f->tokenizer_config, "added_tokens_decoder"), *token;
    if (!listed && !f->added_tokens) return WEFT_OK;
    added_tokens a = {.vocab = json_object_get(json_object_get(f->tokenizer, "model"), "vocab"),
                      .known = json_object(),
                      .ids = json_object()};
    if (!json_is_array(json_object_get(f->tokenizer, "added_tokens")))
        a.is_short |= json_object_set_new(f->tokenizer, "added_tokens", json_array()) != 0;
    a.list = json_object_get(f->tokenizer, "added_tokens");
    for (size_t i = 0; i < json_array_size(a.list); i++) {
        token = json_array_get(a.list, i);
        note(&a, wf_hf_text(token, "content"), json_integer_value(json_object_get(token, "id")));
    }
    const char *key;
    json_object_foreach(listed, key, token) {
        char *end;
        const long long id = strtoll(key, &end, 10);
        if (end > key && !*end)
            add(&a, wf_hf_text(token, "content"), id, token, wf_hf_flag(token, "special", false));
    }
    if (!listed) add_old_list(&a, f);
    json_decref(a.known);
    json_decref(a.ids);
    return a.is_short ? wf_fail_memory(err, "reading the added tokens") : WEFT_OK;
}
