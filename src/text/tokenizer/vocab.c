#include "text/tokenizer/vocab.h"

#include "base/size.h"
#include "format/bounds.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

// Many files do not say which tokens end a turn, or give them the wrong type, so spellings count too.
static const char *const end_spellings[] = {"<eos>",
                                            "[EOS]",
                                            "<EOT>",
                                            "_<EOT>",
                                            "[EOT]",
                                            "<|endoftext|>",
                                            "<|end_of_text|>",
                                            "<|end|>",
                                            "<|eot|>",
                                            "<|eot_id|>",
                                            "<|eom_id|>",
                                            "<|im_end|>",
                                            "<end_of_turn>",
                                            "<end_of_utterance>",
                                            "<turn|>",
                                            "<|tool_response>",
                                            "<|return|>",
                                            "<|call|>",
                                            "<|calls|>",
                                            "<|flush|>",
                                            "[e~[",
                                            "<\uFF5Cend\u2581of\u2581sentence\uFF5C>"};

// In the order of wf_infill_role. Where the key is absent, the first spelling that the vocabulary has takes
// the role.
static const struct {
    const char *key, *spellings[6];
    bool is_end;
} infill_roles[WF_N_INFILL_ROLES] = {
    {WF_TOKENIZER_KEY("fim_pre_token_id"),
     {"<|fim_prefix|>", "<fim-prefix>", "<fim_prefix>", "<\uFF5Cfim\u2581begin\uFF5C>", "<PRE>",
      "\u2581<PRE>"},
     false},
    {WF_TOKENIZER_KEY("fim_suf_token_id"),
     {"<|fim_suffix|>", "<fim-suffix>", "<fim_suffix>", "<\uFF5Cfim\u2581hole\uFF5C>", "<SUF>",
      "\u2581<SUF>"},
     false},
    {WF_TOKENIZER_KEY("fim_mid_token_id"),
     {"<|fim_middle|>", "<fim-middle>", "<fim_middle>", "<\uFF5Cfim\u2581end\uFF5C>", "<MID>", "\u2581<MID>"},
     false},
    {WF_TOKENIZER_KEY("fim_pad_token_id"), {"<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"}, true},
    {WF_TOKENIZER_KEY("fim_rep_token_id"),
     {"<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"},
     true},
    {WF_TOKENIZER_KEY("fim_sep_token_id"), {"<|file_sep|>"}, true},
};

static weft_status check_length(const wf_vocab *v, const char *key, size_t n_values, weft_error *err) {
    if (n_values == v->n_tokens) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_MODEL, "'%s' has %zu values for %zu tokens", key, n_values, v->n_tokens);
}

static weft_token find(const wf_vocab *v, const char *spelling) {
    return spelling ? wf_string_index_find(&v->index, spelling, strlen(spelling)) : WF_NO_TOKEN;
}

static bool has(const wf_vocab *v, const char *spelling) { return find(v, spelling) != WF_NO_TOKEN; }

static weft_status read_types(wf_vocab *v, const wf_metadata *m, weft_error *err) {
    const char *key = WF_TOKENIZER_KEY("token_type");
    memset(v->types, WF_TOKEN_NORMAL, v->n_tokens);
    if (!wf_metadata_has(m, key)) return WEFT_OK;
    const int32_t *types;
    size_t n_types;
    WF_TRY(wf_metadata_ints(m, key, &types, &n_types, err));
    WF_TRY(check_length(v, key, n_types, err));
    for (size_t i = 0; i < n_types; i++) {
        if (types[i] < WF_TOKEN_UNDEFINED || types[i] > WF_TOKEN_BYTE)
            return wf_fail(err, WEFT_BAD_MODEL, "token %zu has the unknown type %" PRId32, i, types[i]);
        v->types[i] = (uint8_t)types[i];
    }
    return WEFT_OK;
}

static weft_status check_id(const wf_vocab *v, const char *key, int64_t id, weft_error *err) {
    if (id >= 0 && (uint64_t)id < v->n_tokens) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_MODEL, "'%s' is %" PRId64 ", outside the vocabulary of %zu tokens", key, id,
                   v->n_tokens);
}

weft_status wf_vocab_read_id(weft_token *token, const wf_vocab *v, const wf_metadata *m, const char *key,
                             weft_error *err) {
    if (!wf_metadata_has(m, key)) return WEFT_OK;
    int64_t id;
    WF_TRY(wf_metadata_int(m, key, &id, err));
    if (id == -1 || id == UINT32_MAX) return WEFT_OK; // how some converters write "none"
    WF_TRY(check_id(v, key, id, err));
    *token = (weft_token)id;
    return WEFT_OK;
}

weft_status wf_vocab_read_ids(const int32_t **ids, size_t *n_ids, const wf_vocab *v, const wf_metadata *m,
                              const char *key, weft_error *err) {
    *n_ids = 0;
    if (wf_metadata_has(m, key)) WF_TRY(wf_metadata_ints(m, key, ids, n_ids, err));
    for (size_t i = 0; i < *n_ids; i++) WF_TRY(check_id(v, key, (*ids)[i], err));
    return WEFT_OK;
}

weft_status wf_vocab_read_scores(const float **scores, const wf_vocab *v, const wf_metadata *m,
                                 weft_error *err) {
    const char *key = WF_TOKENIZER_KEY("scores");
    size_t n_scores;
    WF_TRY(wf_metadata_floats(m, key, scores, &n_scores, err));
    WF_TRY(check_length(v, key, n_scores, err));
    for (size_t i = 0; i < n_scores; i++)
        if (isnan((*scores)[i])) return wf_fail(err, WEFT_BAD_MODEL, "the score of token %zu is NaN", i);
    return WEFT_OK;
}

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

static void mark_end(wf_vocab *v, weft_token token) {
    if (token != WF_NO_TOKEN) v->is_end[token] = true;
}

static void retype(wf_vocab *v, weft_token token, wf_token_type type, bool is_end) {
    if (token == WF_NO_TOKEN) return;
    v->types[token] = (uint8_t)type;
    v->is_end[token] = is_end;
}

static void mark_known_spellings(wf_vocab *v) {
    for (size_t i = 0; i < WF_COUNT(end_spellings); i++)
        retype(v, find(v, end_spellings[i]), WF_TOKEN_CONTROL, true);
}

// Two spellings end a generation in some vocabularies only.
static void resolve_ambiguous_ends(wf_vocab *v) {
    // In Gemma and Qwen, this is a tag of HTML.
    const weft_token tag = find(v, "</s>");
    if (tag != WF_NO_TOKEN && (v->is_end[tag] || wf_vocab_is_markup(v, tag)))
        retype(v, tag, WF_TOKEN_CONTROL, true);
    // Where a reply is several messages, this closes only one of them.
    if ((has(v, "<|call|>") || has(v, "<|calls|>")) && (has(v, "<|return|>") || has(v, "<|flush|>")))
        retype(v, find(v, "<|end|>"), WF_TOKEN_CONTROL, false);
}

static weft_status read_infill_roles(wf_vocab *v, const wf_metadata *m, weft_error *err) {
    static const char *const old_keys[] = {WF_TOKENIZER_KEY("prefix_token_id"),
                                           WF_TOKENIZER_KEY("suffix_token_id"),
                                           WF_TOKENIZER_KEY("middle_token_id")};
    for (size_t i = 0; i < WF_COUNT(infill_roles); i++) {
        weft_token token = WF_NO_TOKEN;
        if (i < WF_COUNT(old_keys)) WF_TRY(wf_vocab_read_id(&token, v, m, old_keys[i], err));
        WF_TRY(wf_vocab_read_id(&token, v, m, infill_roles[i].key, err));
        for (size_t j = 0; token == WF_NO_TOKEN && j < WF_COUNT(infill_roles[i].spellings); j++) {
            token = find(v, infill_roles[i].spellings[j]);
            retype(v, token, WF_TOKEN_CONTROL, false);
        }
        if (infill_roles[i].is_end) mark_end(v, token);
        v->infill[i] = token;
    }
    return WEFT_OK;
}

static weft_status read_other_ends(wf_vocab *v, const wf_metadata *m, weft_error *err) {
    weft_token turn = WF_NO_TOKEN, message = WF_NO_TOKEN;
    WF_TRY(wf_vocab_read_id(&turn, v, m, WF_TOKENIZER_KEY("eot_token_id"), err));
    WF_TRY(wf_vocab_read_id(&message, v, m, WF_TOKENIZER_KEY("eom_token_id"), err));
    mark_end(v, turn);
    mark_end(v, message);
    const int32_t *ids;
    size_t n_ids;
    WF_TRY(wf_vocab_read_ids(&ids, &n_ids, v, m, WF_END_TOKENS_KEY, err));
    for (size_t i = 0; i < n_ids; i++) mark_end(v, ids[i]);
    return WEFT_OK;
}

// A kind's usual id does not hold if the file says that the token is text: a comma must not end a reply.
static weft_token if_plausible(const wf_vocab *v, const wf_metadata *m, weft_token usual) {
    if (usual == WF_NO_TOKEN || (size_t)usual >= v->n_tokens) return WF_NO_TOKEN;
    const bool is_text = wf_metadata_has(m, WF_TOKENIZER_KEY("token_type")) && !wf_vocab_is_special(v, usual);
    return is_text ? WF_NO_TOKEN : usual;
}

static weft_status read_roles(wf_vocab *v, const wf_metadata *m, wf_roles usual, weft_error *err) {
    mark_known_spellings(v);
    v->separator = WF_NO_TOKEN;
    v->roles = (wf_roles){if_plausible(v, m, usual.bos), if_plausible(v, m, usual.eos),
                          if_plausible(v, m, usual.unknown)};
    WF_TRY(wf_vocab_read_id(&v->roles.bos, v, m, WF_TOKENIZER_KEY("bos_token_id"), err));
    WF_TRY(wf_vocab_read_id(&v->roles.eos, v, m, WF_TOKENIZER_KEY("eos_token_id"), err));
    WF_TRY(wf_vocab_read_id(&v->roles.unknown, v, m, WF_TOKENIZER_KEY("unknown_token_id"), err));
    WF_TRY(wf_vocab_read_id(&v->separator, v, m, WF_SEPARATOR_KEY, err));
    WF_TRY(read_infill_roles(v, m, err));
    mark_end(v, v->roles.eos);
    WF_TRY(read_other_ends(v, m, err));
    resolve_ambiguous_ends(v);
    return WEFT_OK;
}

static weft_status survey_spellings(wf_vocab *v, weft_error *err) {
    for (size_t byte = 0; byte < WF_COUNT(v->byte_tokens); byte++) v->byte_tokens[byte] = WF_NO_TOKEN;
    for (size_t i = 0; i < v->n_tokens; i++) {
        if (v->spellings[i].n_bytes > WF_MAX_TOKEN_BYTES)
            return wf_fail(err, WEFT_BAD_MODEL, "token %zu has %zu bytes, and the limit is %d", i,
                           v->spellings[i].n_bytes, WF_MAX_TOKEN_BYTES);
        const int byte = wf_byte_of_token(v->spellings[i]);
        if (byte >= 0) v->byte_tokens[byte] = (weft_token)i;
        v->spelling_bytes += v->spellings[i].n_bytes;
    }
    if (v->spelling_bytes <= WF_MAX_VOCAB_BYTES) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_MODEL, "the tokens have %zu bytes together, and the limit is %d MiB",
                   v->spelling_bytes, WF_MAX_VOCAB_BYTES >> 20);
}

// Byte tokens and the unknown token stand for up to a character.
static void share_out_bytes(wf_vocab *v) {
    enum { CHARACTER_BYTES = 4 };
    size_t longest[WF_COUNT(v->byte_shares)] = {0};
    for (const wf_string *s = v->spellings; s < v->spellings + v->n_tokens; s++)
        for (size_t i = 0; i < s->n_bytes; i++) {
            size_t *length = &longest[(uint8_t)s->bytes[i]];
            *length = wf_max(*length, s->n_bytes);
        }
    for (size_t byte = 0; byte < WF_COUNT(longest); byte++)
        v->byte_shares[byte] =
            0.999F / (float)wf_max(longest[byte], CHARACTER_BYTES); // whatever the rounding
}

double wf_vocab_fewest_tokens(const wf_vocab *v, wf_string spelling) {
    double n = 0;
    for (size_t i = 0; i < spelling.n_bytes; i++) n += v->byte_shares[(uint8_t)spelling.bytes[i]];
    return n;
}

static weft_status read_only_added(wf_vocab *v, const wf_metadata *m, weft_error *err) {
    const int32_t *ids;
    size_t n_ids;
    WF_TRY(wf_vocab_read_ids(&ids, &n_ids, v, m, WF_ONLY_ADDED_TOKENS_KEY, err));
    for (size_t i = 0; i < n_ids; i++) v->is_only_added[ids[i]] = true;
    return WEFT_OK;
}

weft_status wf_vocab_load(wf_vocab *v, const wf_metadata *m, wf_roles usual, weft_error *err) {
    WF_TRY(wf_metadata_strings(m, WF_TOKENIZER_KEY("tokens"), &v->spellings, &v->n_tokens, err));
    if (v->n_tokens == 0) return wf_fail(err, WEFT_BAD_MODEL, "'%s' is empty", WF_TOKENIZER_KEY("tokens"));
    WF_TRY(wf_string_index_build(&v->index, v->spellings, v->n_tokens, err));
    v->types = malloc(v->n_tokens);
    v->is_end = calloc(v->n_tokens, sizeof *v->is_end);
    v->is_only_added = calloc(v->n_tokens, sizeof *v->is_only_added);
    if (!v->types || !v->is_end || !v->is_only_added) return wf_fail_memory(err, "loading the vocabulary");
    WF_TRY(survey_spellings(v, err));
    share_out_bytes(v);
    WF_TRY(read_types(v, m, err));
    WF_TRY(read_only_added(v, m, err));
    return read_roles(v, m, usual, err);
}

void wf_vocab_clear(wf_vocab *v) {
    wf_string_index_clear(&v->index);
    free(v->types);
    free(v->is_end);
    free(v->is_only_added);
}

weft_status wf_vocab_build_trie(wf_trie *trie, const wf_vocab *v,
                                bool (*is_wanted)(const wf_vocab *, weft_token), weft_error *err) {
    wf_string *wanted = calloc(v->n_tokens, sizeof *wanted);
    if (!wanted) return wf_fail_memory(err, "indexing the vocabulary");
    for (size_t i = 0; i < v->n_tokens; i++)
        if (is_wanted(v, (weft_token)i)) wanted[i] = v->spellings[i];
    const weft_status status = wf_trie_build(trie, wanted, v->n_tokens, err);
    free(wanted);
    return status;
}
