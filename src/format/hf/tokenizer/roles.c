// Which tokens begin and end a text. Five files may say so, and the tokenizer's own come first.
#include "format/hf/tokenizer/parts.h"

#include "base/size.h"

#include <stdlib.h>

enum { NONE = -1 };

// What the post-processor puts around a text, and what it does with a pair.
typedef struct {
    int32_t first, last;
    int32_t separator; // the second of two tokens between the texts
    bool has_pair_types;
} frame;

static int32_t id_or_none(const wf_hf_tokenizer_files *f, const json_t *value) {
    return wf_hf_is_id(value, f->n_vocab) ? (int32_t)json_integer_value(value) : NONE;
}

static int32_t find_token(const wf_hf_tokenizer_files *f, const json_t *name) {
    const char *spelling = wf_hf_spelling(name);
    if (!*spelling) return NONE;
    const json_t *added = json_object_get(f->tokenizer, "added_tokens");
    for (size_t i = 0; i < json_array_size(added); i++)
        if (wf_hf_text_is(json_array_get(added, i), "content", spelling))
            return id_or_none(f, json_object_get(json_array_get(added, i), "id"));
    return id_or_none(
        f, json_object_get(json_object_get(json_object_get(f->tokenizer, "model"), "vocab"), spelling));
}

static int32_t find_role(const wf_hf_tokenizer_files *f, const char *token_key, const char *id_key) {
    const json_t *by_spelling[] = {f->tokenizer_config, f->special_tokens_map};
    const json_t *by_id[] = {f->config, f->generation_config};
    int32_t id = NONE;
    for (size_t i = 0; id == NONE && i < WF_COUNT(by_spelling); i++)
        id = find_token(f, json_object_get(by_spelling[i], token_key));
    for (size_t i = 0; id == NONE && i < WF_COUNT(by_id); i++) {
        const json_t *value = json_object_get(by_id[i], id_key);
        id = id_or_none(f, json_is_array(value) ? json_array_get(value, 0) : value);
    }
    return id;
}

// The ids that an item of a template stands for, or NULL if it stands for a text.
static const json_t *ids_of(const json_t *step, const json_t *item) {
    const char *name = wf_hf_text(json_object_get(item, "SpecialToken"), "id");
    return json_object_get(json_object_get(json_object_get(step, "special_tokens"), name), "ids");
}

static void read_pair_template(frame *out, const wf_hf_tokenizer_files *f, const json_t *step) {
    const json_t *items = json_object_get(step, "pair");
    for (size_t i = 2; i < json_array_size(items); i++) {
        const json_t *text = json_object_get(json_array_get(items, i), "Sequence");
        if (!wf_hf_text_is(text, "id", "B")) continue;
        out->has_pair_types = json_integer_value(json_object_get(text, "type_id")) == 1;
        if (ids_of(step, json_array_get(items, i - 2)))
            out->separator = id_or_none(f, json_array_get(ids_of(step, json_array_get(items, i - 1)), 0));
    }
}

// BERT's and RoBERTa's own post-processors give each token as [spelling, id].
static weft_status read_fixed_frame(frame *out, const wf_hf_tokenizer_files *f, const json_t *step,
                                    weft_error *err) {
    out->first = id_or_none(f, json_array_get(json_object_get(step, "cls"), 1));
    out->last = id_or_none(f, json_array_get(json_object_get(step, "sep"), 1));
    out->has_pair_types = wf_hf_is(step, "BertProcessing");
    out->separator = out->has_pair_types ? NONE : out->last;
    if (out->first != NONE && out->last != NONE) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_MODEL, "the post-processor's 'cls' or 'sep' is not in the vocabulary");
}

static weft_status read_template(frame *out, const wf_hf_tokenizer_files *f, const json_t *step,
                                 weft_error *err) {
    const json_t *items = json_object_get(step, "single");
    int32_t *side = &out->first;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *special = json_object_get(json_array_get(items, i), "SpecialToken");
        if (!special) {
            side = &out->last;
            continue;
        }
        const char *name = wf_hf_text(special, "id");
        const json_t *ids = ids_of(step, json_array_get(items, i));
        if (*side != NONE || json_array_size(ids) > 1)
            return wf_fail(err, WEFT_UNSUPPORTED,
                           "a post-processor that adds several tokens on one side is not supported");
        *side = id_or_none(f, json_array_get(ids, 0));
        if (*side == NONE)
            return wf_fail(err, WEFT_BAD_MODEL,
                           "the post-processor adds '%s', which is not in the vocabulary", name);
    }
    read_pair_template(out, f, step);
    return WEFT_OK;
}

static weft_status read_frame(frame *out, const wf_hf_tokenizer_files *f, int32_t bos, int32_t eos,
                              weft_error *err) {
    const json_t *stage = json_object_get(f->tokenizer, "post_processor");
    *out = (frame){NONE, NONE, NONE, false};
    if (!wf_hf_step(stage, "processors", 0)) {
        if (wf_hf_flag(f->tokenizer_config, "add_bos_token", false)) out->first = bos;
        if (wf_hf_flag(f->tokenizer_config, "add_eos_token", false)) out->last = eos;
    }
    for (size_t i = 0; wf_hf_step(stage, "processors", i); i++) {
        const json_t *step = wf_hf_step(stage, "processors", i);
        if (wf_hf_is(step, "ByteLevel")) continue; // it only moves offsets
        if (wf_hf_is(step, "TemplateProcessing"))
            WF_TRY(read_template(out, f, step, err));
        else if (wf_hf_is(step, "BertProcessing") || wf_hf_is(step, "RobertaProcessing"))
            WF_TRY(read_fixed_frame(out, f, step, err));
        else
            return wf_fail(err, WEFT_UNSUPPORTED, "the post-processor '%s' is not supported",
                           wf_hf_text(step, "type"));
    }
    return WEFT_OK;
}

static weft_status set_id(wf_metadata *m, const char *key, int32_t id, weft_error *err) {
    return id == NONE ? WEFT_OK : wf_metadata_set_u32(m, key, (uint32_t)id, err);
}

// Generation stops at every id in generation_config.json, or else in config.json. GGUF has two keys for those
// besides `eos`. `named` is the tokenizer's own EOS, which differs if the post-processor adds another.
static weft_status set_other_ends(wf_metadata *m, const wf_hf_tokenizer_files *f, int32_t eos, int32_t named,
                                  weft_error *err) {
    const json_t *listed = json_object_get(f->generation_config, "eos_token_id");
    if (!listed) listed = json_object_get(f->config, "eos_token_id");
    const size_t n_listed = json_is_array(listed) ? json_array_size(listed) : 1;
    int32_t *ids = calloc(n_listed + 1, sizeof *ids);
    if (!ids) return wf_fail_memory(err, "reading the tokenizer");
    size_t n = 0;
    if (named != eos && named != NONE) ids[n++] = named;
    for (size_t i = 0; i < n_listed; i++) {
        const int32_t id = id_or_none(f, json_is_array(listed) ? json_array_get(listed, i) : listed);
        if (id != NONE && id != eos && id != named) ids[n++] = id;
    }
    weft_status status = n > 0 ? set_id(m, WF_TOKENIZER_KEY("eot_token_id"), ids[0], err) : WEFT_OK;
    if (status == WEFT_OK && n > 1) status = set_id(m, WF_TOKENIZER_KEY("eom_token_id"), ids[1], err);
    if (status == WEFT_OK && n > 2) status = wf_metadata_set_ints(m, WF_END_TOKENS_KEY, ids, n, err);
    free(ids);
    return status;
}

// llama.cpp takes WordPiece's last token from the separator's key.
static weft_status set_pair_layout(wf_metadata *m, frame added, wf_hf_kind kind, weft_error *err) {
    const bool is_wordpiece = kind == WF_HF_WORDPIECE;
    if (added.first == NONE || added.last == NONE)
        return is_wordpiece
                   ? wf_fail(err, WEFT_UNSUPPORTED, "WordPiece that adds no [CLS] and [SEP] is not supported")
                   : WEFT_OK;
    WF_TRY(set_id(m, WF_SEPARATOR_KEY, added.separator != NONE ? added.separator : added.last, err));
    WF_TRY(wf_metadata_set_bool(m, WF_TOKENIZER_KEY("add_sep_token"), added.separator != NONE, err));
    if (added.has_pair_types == is_wordpiece) return WEFT_OK;
    return wf_metadata_set_bool(m, WF_PAIR_TYPES_KEY, added.has_pair_types, err);
}

// The token that the tokenizer's model itself gives for unknown text comes first.
static int32_t find_unknown(const wf_hf_tokenizer_files *f) {
    const json_t *model = json_object_get(f->tokenizer, "model");
    int32_t id = id_or_none(f, json_object_get(model, "unk_id"));
    if (id == NONE) id = find_token(f, json_object_get(model, "unk_token"));
    const bool drops_unknown = wf_hf_is(json_object_get(f->tokenizer, "pre_tokenizer"), "Whitespace");
    return id != NONE || drops_unknown ? id : find_role(f, "unk_token", "unk_token_id");
}

weft_status wf_hf_set_roles(wf_metadata *m, const wf_hf_tokenizer_files *files, wf_hf_kind kind,
                            weft_error *err) {
    const int32_t bos = find_role(files, "bos_token", "bos_token_id");
    const int32_t named_eos = find_role(files, "eos_token", "eos_token_id");
    frame added;
    WF_TRY(read_frame(&added, files, bos, named_eos, err));
    const int32_t eos = added.last != NONE ? added.last : named_eos;
    WF_TRY(set_id(m, WF_TOKENIZER_KEY("bos_token_id"), added.first != NONE ? added.first : bos, err));
    WF_TRY(set_id(m, WF_TOKENIZER_KEY("eos_token_id"), eos, err));
    WF_TRY(set_id(m, WF_TOKENIZER_KEY("unknown_token_id"), find_unknown(files), err));
    WF_TRY(
        set_id(m, WF_TOKENIZER_KEY("padding_token_id"), find_role(files, "pad_token", "pad_token_id"), err));
    WF_TRY(
        set_id(m, WF_TOKENIZER_KEY("mask_token_id"), find_role(files, "mask_token", "mask_token_id"), err));
    WF_TRY(set_pair_layout(m, added, kind, err));
    WF_TRY(wf_metadata_set_bool(m, WF_TOKENIZER_KEY("add_bos_token"), added.first != NONE, err));
    WF_TRY(wf_metadata_set_bool(m, WF_TOKENIZER_KEY("add_eos_token"), added.last != NONE, err));
    return set_other_ends(m, files, eos, named_eos, err);
}
