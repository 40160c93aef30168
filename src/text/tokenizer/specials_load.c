// Which tokens are cut out of a text, by which spellings, and with which habits.
#include "format/bounds.h"
#include "text/tokenizer/specials.h"

#include <strings.h>

static int longest_first(const void *a, const void *b) {
    const size_t x = *(const size_t *)a, y = *(const size_t *)b;
    return (x < y) - (x > y);
}

static void list_lengths(wf_specials *s, const wf_string *spellings) {
    size_t n_specials = 0;
    for (size_t i = 0; i < s->vocab->n_tokens; i++)
        if (spellings[i].n_bytes > 0) s->lengths[n_specials++] = spellings[i].n_bytes;
    qsort(s->lengths, n_specials, sizeof *s->lengths, longest_first);
    for (size_t i = 0; i < n_specials; i++)
        if (i == 0 || s->lengths[i] != s->lengths[s->n_lengths - 1])
            s->lengths[s->n_lengths++] = s->lengths[i];
}

static weft_status read_habit(wf_specials *s, uint8_t habit, const wf_metadata *m, const char *key,
                              weft_error *err) {
    const int32_t *ids;
    size_t n_ids;
    WF_TRY(wf_vocab_read_ids(&ids, &n_ids, s->vocab, m, key, err));
    for (size_t i = 0; i < n_ids; i++) s->habits[ids[i]] |= habit;
    return WEFT_OK;
}

static void set_habits(wf_specials *s, const char *spelling, uint8_t habits) {
    const weft_token token = wf_string_index_find(&s->vocab->index, spelling, strlen(spelling));
    if (token != WF_NO_TOKEN) s->habits[token] = habits;
}

// llama.cpp's converter has no key for this habit of Phi-3's, so we go by the model's name, as it does.
static bool is_phi3(const wf_metadata *m) {
    const char *name;
    if (wf_metadata_text(m, "general.name", &name, NULL) != WEFT_OK) return false;
    for (; *name; name++)
        if (strncasecmp(name, "phi-3", 5) == 0 || strncasecmp(name, "phi3", 4) == 0) return true;
    return false;
}

static weft_status read_habits(wf_specials *s, const wf_metadata *m, bool mask_takes_spaces,
                               weft_error *err) {
    if (is_phi3(m) && !wf_metadata_has(m, WF_RSTRIP_TOKENS_KEY)) {
        static const char *const exempt[] = {"<unk>", "<s>", "<|endoftext|>"};
        memset(s->habits, WF_TAKES_RIGHT, s->vocab->n_tokens);
        for (size_t i = 0; i < WF_COUNT(exempt); i++) set_habits(s, exempt[i], 0);
    }
    if (mask_takes_spaces) set_habits(s, "<mask>", WF_TAKES_LEFT);
    WF_TRY(read_habit(s, WF_TAKES_LEFT, m, WF_LSTRIP_TOKENS_KEY, err));
    WF_TRY(read_habit(s, WF_TAKES_RIGHT, m, WF_RSTRIP_TOKENS_KEY, err));
    WF_TRY(read_habit(s, WF_WHOLE_WORD, m, WF_SINGLE_WORD_TOKENS_KEY, err));
    WF_TRY(read_habit(s, WF_IS_NORMALIZED, m, WF_NORMALIZED_TOKENS_KEY, err));
    return wf_read_optional_flag(&s->is_leftmost, m, WF_LEFTMOST_KEY, err);
}

// An ordinary token can be an added one too, under a spelling of its own.
static weft_status read_spellings(wf_string *out, const wf_specials *s, const wf_metadata *m,
                                  weft_error *err) {
    const wf_vocab *v = s->vocab;
    // A well-known spelling makes a token special. But a tokenizer.json says exactly which ones are cut out.
    const int32_t *stated = NULL;
    size_t n_stated;
    if (s->is_leftmost) WF_TRY(wf_metadata_ints(m, WF_TOKENIZER_KEY("token_type"), &stated, &n_stated, err));
    for (size_t i = 0; i < v->n_tokens; i++)
        if (wf_vocab_is_special(v, (weft_token)i) && !(stated && stated[i] == WF_TOKEN_NORMAL))
            out[i] = v->spellings[i];
    const int32_t *ids;
    const wf_string *spellings = NULL;
    size_t n_ids, n_spellings = 0;
    WF_TRY(wf_vocab_read_ids(&ids, &n_ids, v, m, WF_ALSO_ADDED_TOKENS_KEY, err));
    if (n_ids > 0) WF_TRY(wf_metadata_strings(m, WF_ALSO_ADDED_SPELLINGS_KEY, &spellings, &n_spellings, err));
    if (n_spellings != n_ids)
        return wf_fail(err, WEFT_BAD_MODEL, "'" WF_ALSO_ADDED_SPELLINGS_KEY "' has %zu values for %zu tokens",
                       n_spellings, n_ids);
    for (size_t i = 0; i < n_ids; i++) {
        // As added, a token is no longer than in the vocabulary but for WordPiece's ##.
        if (spellings[i].n_bytes > v->spellings[ids[i]].n_bytes + strlen("##"))
            return wf_fail(err, WEFT_BAD_MODEL,
                           "value %zu of '" WF_ALSO_ADDED_SPELLINGS_KEY "' is longer than its token", i);
        out[ids[i]] = spellings[i];
    }
    return WEFT_OK;
}

// Moves the spellings of the second round from `raw` to `normal`, whose bytes go to `texts`.
static weft_status normalize_spellings(wf_specials *s, wf_string *raw, wf_string *normal, wf_builder *texts,
                                       wf_normal_form form, weft_error *err) {
    const wf_vocab *v = s->vocab;
    for (size_t i = 0; i < v->n_tokens; i++) {
        if (!wf_specials_is_normalized(s, (weft_token)i) || raw[i].n_bytes == 0) continue;
        normal[i] = raw[i];
        WF_TRY(form.run(form.context, &normal[i], err));
        if (normal[i].n_bytes > WF_MAX_TOKEN_BYTES || texts->n_bytes > WF_MAX_VOCAB_BYTES)
            return wf_fail(err, WEFT_BAD_MODEL, "added token %zu is too long once it is normalised", i);
        wf_builder_add(texts, normal[i].bytes, normal[i].n_bytes);
        if (!wf_vocab_is_markup(v, (weft_token)i)) raw[i].n_bytes = 0;
    }
    wf_string all;
    WF_TRY(wf_builder_take(&all, texts, err));
    for (size_t i = 0, at = 0; i < v->n_tokens; at += normal[i++].n_bytes) normal[i].bytes = all.bytes + at;
    s->has_normal = all.n_bytes > 0;
    return s->has_normal ? wf_trie_build(&s->normal, normal, v->n_tokens, err) : WEFT_OK;
}

weft_status wf_specials_load(wf_specials *s, const wf_vocab *v, const wf_metadata *m, bool mask_takes_spaces,
                             wf_normal_form normal_form, weft_error *err) {
    s->vocab = v;
    s->lengths = calloc(v->n_tokens, sizeof *s->lengths);
    s->habits = calloc(v->n_tokens, sizeof *s->habits);
    if (!s->lengths || !s->habits) return wf_fail_memory(err, "loading the vocabulary");
    WF_TRY(read_habits(s, m, mask_takes_spaces, err));
    wf_string *raw = calloc(2 * v->n_tokens, sizeof *raw);
    if (!raw) return wf_fail_memory(err, "loading the vocabulary");
    wf_builder texts = {0};
    weft_status status = read_spellings(raw, s, m, err);
    if (status == WEFT_OK && wf_metadata_has(m, WF_NORMALIZED_TOKENS_KEY))
        status = normalize_spellings(s, raw, raw + v->n_tokens, &texts, normal_form, err);
    if (status == WEFT_OK) status = wf_trie_build(&s->raw, raw, v->n_tokens, err);
    list_lengths(s, raw);
    free(texts.buffer.data);
    free(raw);
    return status;
}

void wf_specials_clear(wf_specials *s) {
    wf_trie_clear(&s->raw);
    wf_trie_clear(&s->normal);
    free(s->lengths);
    free(s->habits);
}
