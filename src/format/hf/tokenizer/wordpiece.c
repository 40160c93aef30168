// The steps of a WordPiece tokenizer, and the folders that have only a vocab.txt.
#include "format/hf/tokenizer/parts.h"

#include "base/size.h"
#include "format/bounds.h"
#include "format/hf/config.h"

#include <errno.h>
#include <string.h>

static weft_status set_normalizer(wf_metadata *m, const json_t *stage, const json_t *config,
                                  weft_error *err) {
    const json_t *step = wf_hf_only_step(stage, "normalizers");
    if (!wf_hf_is(step, "BertNormalizer") || !wf_hf_flag(step, "clean_text", true))
        return wf_hf_refuse("normalizer", stage, err);
    const bool lowercases = wf_hf_flag(config, "do_lower_case", wf_hf_flag(step, "lowercase", true));
    const json_t *accents = json_object_get(config, "strip_accents") ? config : step;
    WF_TRY(wf_metadata_set_bool(m, WF_LOWERCASE_KEY, lowercases, err));
    WF_TRY(
        wf_metadata_set_bool(m, WF_STRIP_ACCENTS_KEY, wf_hf_flag(accents, "strip_accents", lowercases), err));
    if (wf_hf_flag(config, "tokenize_chinese_chars", wf_hf_flag(step, "handle_chinese_chars", true)))
        return WEFT_OK;
    return wf_metadata_set_bool(m, WF_SPLIT_IDEOGRAPHS_KEY, false, err);
}

weft_status wf_hf_set_wordpiece(wf_metadata *m, const wf_hf_tokenizer_files *files, weft_error *err) {
    const json_t *tokenizer = files->tokenizer;
    const json_t *model = json_object_get(tokenizer, "model"),
                 *stage = json_object_get(tokenizer, "pre_tokenizer");
    if (!json_is_object(json_object_get(model, "vocab")))
        return wf_fail(err, WEFT_BAD_MODEL, "'model' lacks its 'vocab'");
    if (!wf_hf_text_is(model, "continuing_subword_prefix", "##"))
        return wf_hf_refuse("continuing_subword_prefix", json_object_get(model, "continuing_subword_prefix"),
                            err);
    if (!wf_hf_is(wf_hf_only_step(stage, "pretokenizers"), "BertPreTokenizer"))
        return wf_hf_refuse("pre-tokenizer", stage, err);
    WF_TRY(wf_hf_set_kind(m, "bert", "default", err));
    WF_TRY(set_normalizer(m, json_object_get(tokenizer, "normalizer"), wf_hf_config_of_class(files, "Bert"),
                          err));
    const json_t *limit = json_object_get(model, "max_input_chars_per_word");
    if (!limit || json_integer_value(limit) == WF_USUAL_WORD_LIMIT) return WEFT_OK;
    if (!wf_hf_is_id(limit, UINT32_MAX)) return wf_hf_refuse("max_input_chars_per_word", limit, err);
    return wf_metadata_set_u32(m, WF_WORD_LIMIT_KEY, (uint32_t)json_integer_value(limit), err);
}

static weft_status read_lines(json_t *vocab, wf_file file, weft_error *err) {
    const char *line = (const char *)file.bytes, *end = line + file.n_bytes;
    if (wf_file_has(file, 0, "\uFEFF")) line += strlen("\uFEFF");
    for (json_int_t id = 0; line < end; id++) {
        if (id == WF_MAX_ARRAY_VALUES)
            return wf_fail(err, WEFT_BAD_MODEL, "it has more than %d lines", WF_MAX_ARRAY_VALUES);
        const char *line_end = memchr(line, '\n', (size_t)(end - line));
        size_t n_bytes = (size_t)((line_end ? line_end : end) - line);
        if (n_bytes > 0 && line[n_bytes - 1] == '\r') n_bytes--;
        errno = 0;
        json_t *spelling = memchr(line, 0, n_bytes) ? NULL : json_stringn(line, n_bytes);
        const int failure = json_object_set_new(vocab, json_string_value(spelling), json_integer(id));
        json_decref(spelling);
        if (failure && errno == ENOMEM) return wf_fail_memory(err, "reading it");
        if (failure) return wf_fail(err, WEFT_BAD_MODEL, "line %lld is not UTF-8 text", (long long)id + 1);
        line = line_end ? line_end + 1 : end;
    }
    return WEFT_OK;
}

typedef struct {
    json_t *list;
    bool is_short; // memory ran out
} added_tokens;

// Makes the token of a role special, and gives [spelling, id], or NULL if the vocabulary lacks it.
static json_t *add_role(added_tokens *added, const json_t *vocab, const json_t *config, const char *key,
                        const char *usual) {
    const char *named = wf_hf_spelling(json_object_get(config, key)), *spelling = *named ? named : usual;
    json_t *id = json_object_get(vocab, spelling);
    if (!id) return NULL;
    json_t *token = json_pack("{sO,ss,sb}", "id", id, "content", spelling, "special", true);
    json_t *pair = json_pack("[sO]", spelling, id);
    added->is_short |= json_array_append_new(added->list, token) != 0 || !pair;
    return pair;
}

// What transformers' BertTokenizer builds.
static weft_status describe(json_t **out, json_t *vocab, const json_t *config, weft_error *err) {
    added_tokens added = {.list = json_array()};
    json_decref(add_role(&added, vocab, config, "pad_token", "[PAD]"));
    json_decref(add_role(&added, vocab, config, "mask_token", "[MASK]"));
    json_t *unknown = add_role(&added, vocab, config, "unk_token", "[UNK]");
    json_t *first = add_role(&added, vocab, config, "cls_token", "[CLS]");
    json_t *last = add_role(&added, vocab, config, "sep_token", "[SEP]");
    const bool lowercases = wf_hf_flag(config, "do_lower_case", true);
    json_t *tokenizer = json_pack(
        "{sO,s{ss,sb,sb,sb},s{ss},s{ss,sO,sO},s{ss,ss,sO,sO}}", "added_tokens", added.list, "normalizer",
        "type", "BertNormalizer", "lowercase", lowercases, "strip_accents",
        wf_hf_flag(config, "strip_accents", lowercases), "handle_chinese_chars",
        wf_hf_flag(config, "tokenize_chinese_chars", true), "pre_tokenizer", "type", "BertPreTokenizer",
        "post_processor", "type", "BertProcessing", "cls", first, "sep", last, "model", "type", "WordPiece",
        "continuing_subword_prefix", "##", "unk_token", json_array_get(unknown, 0), "vocab", vocab);
    const bool has_roles = unknown && first && last;
    json_t *const parts[] = {added.list, unknown, first, last};
    for (size_t i = 0; i < WF_COUNT(parts); i++) json_decref(parts[i]);
    if (tokenizer && !added.is_short) {
        *out = tokenizer;
        return WEFT_OK;
    }
    json_decref(tokenizer);
    if (has_roles || added.is_short) return wf_fail_memory(err, "reading it");
    return wf_fail(err, WEFT_BAD_MODEL, "it lacks one of the tokens for [UNK], [CLS] and [SEP]");
}

weft_status wf_hf_read_vocab_txt(json_t **tokenizer, const char *path, const json_t *tokenizer_config,
                                 weft_error *err) {
    wf_file file;
    WF_TRY(wf_hf_map_text(&file, path, err));
    json_t *vocab = json_object();
    weft_status status = vocab ? read_lines(vocab, file, err) : wf_fail_memory(err, "reading it");
    wf_file_unmap(file);
    if (status == WEFT_OK) status = describe(tokenizer, vocab, tokenizer_config, err);
    json_decref(vocab);
    return status;
}
