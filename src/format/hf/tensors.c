// Walks an architecture's tables, and accounts for every tensor that the folder stores.
#include "base/size.h"
#include "format/hf/folder.h"
#include "format/hf/safetensors.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Where a multimodal model keeps its text model.
static const char *const TEXT_PREFIXES[] = {"model.language_model.", "language_model.model.",
                                            "language_model."};

enum { MTP_PART = 2 };
static const struct {
    const char *name, *prefixes[6]; // which may follow "model."
} OTHER_PARTS[] = {
    {"vision", {"vision_tower.", "visual.", "multi_modal_projector.", "embed_vision.", "vision_embedder."}},
    {"audio", {"audio_tower.", "embed_audio."}},
    [MTP_PART] = {"multi-token prediction", {"mtp."}},
};

typedef struct {
    const wf_hf_architecture *architecture;
    bool reads_mtp;
    bool has_part[WF_COUNT(OTHER_PARTS)];
} skipped;

static bool skips(void *context, const char *name) {
    skipped *s = context;
    for (const char *const *part = s->architecture->ignored; part && *part; part++)
        if (wf_name_ends_with(*part, ".") ? wf_name_starts_with(name, *part) : wf_name_ends_with(name, *part))
            return true;
    if (wf_name_starts_with(name, "model.")) name += strlen("model.");
    for (size_t part = 0; part < WF_COUNT(OTHER_PARTS); part++)
        for (const char *const *prefix = OTHER_PARTS[part].prefixes; *prefix; prefix++)
            if (wf_name_starts_with(name, *prefix)) {
                s->has_part[part] = true;
                return part != MTP_PART || !s->reads_mtp;
            }
    return false;
}

static void write_note(wf_source *source, const skipped *s) {
    char parts[128] = "";
    for (size_t part = 0, n = 0; part < WF_COUNT(OTHER_PARTS); part++)
        if (s->has_part[part])
            n += (size_t)snprintf(parts + n, sizeof parts - n, "%s%s", n ? ", " : "", OTHER_PARTS[part].name);
    if (*parts) snprintf(source->note, sizeof source->note, "using the text model only; left out: %s", parts);
}

static weft_status list_tensors(wf_hf_reader *r, skipped *s) {
    r->listing = calloc(1, sizeof *r->listing);
    if (!r->listing) return wf_fail_memory(r->err, "listing tensors");
    WF_TRY(wf_safetensors_read(r->listing, r->source, r->folder, (wf_tensor_filter){skips, s}, r->err));
    r->used = calloc(r->listing->n_tensors + 1, sizeof *r->used);
    return r->used ? WEFT_OK : wf_fail_memory(r->err, "listing tensors");
}

// Finding

static const wf_tensor *find_after(const wf_hf_reader *r, const char *prefix, const char *stored) {
    char name[2 * WF_NAME_BYTES];
    snprintf(name, sizeof name, "%s%s", prefix, stored);
    return wf_source_find(r->listing, name);
}

static const wf_tensor *find_spelling(const wf_hf_reader *r, const char *stored) {
    const wf_tensor *t = find_after(r, r->architecture->prefix, stored);
    if (!t) t = find_after(r, "", stored);
    for (size_t i = 0; !t && i < WF_COUNT(TEXT_PREFIXES); i++) t = find_after(r, TEXT_PREFIXES[i], stored);
    return t;
}

const wf_stored_tensor *wf_hf_find(wf_hf_reader *r, const char *stored) {
    const wf_tensor *view = find_spelling(r, stored);
    for (const char *const(*pair)[2] = r->architecture->synonyms; !view && pair && (*pair)[0]; pair++) {
        const char *part = strstr(stored, (*pair)[0]);
        if (!part) continue;
        char other[WF_NAME_BYTES];
        snprintf(other, sizeof other, "%.*s%s%s", (int)(part - stored), stored, (*pair)[1],
                 part + strlen((*pair)[0]));
        view = find_spelling(r, other);
    }
    const wf_stored_tensor *t = (const wf_stored_tensor *)view;
    if (t) r->used[t - r->listing->tensors] = true;
    return t;
}

weft_status wf_hf_missing(const wf_hf_reader *r, const char *stored) {
    return wf_fail(r->err, WEFT_BAD_MODEL, "the weights lack '%s', which config.json calls for", stored);
}

weft_status wf_hf_take(const wf_stored_tensor **out, wf_hf_reader *r, const char *stored) {
    *out = wf_hf_find(r, stored);
    if (!*out) return wf_hf_missing(r, stored);
    if (!(*out)->holds_bytes) return WEFT_OK;
    return wf_fail(r->err, WEFT_UNSUPPORTED, "tensor '%s' has the weight type U8, which is not supported",
                   (*out)->view.name);
}

typedef struct {
    char text[96];
} shape_text;

// Outermost first, as safetensors has it.
static shape_text describe_shape(size_t n_dims, const size_t *dims) {
    shape_text out = {""};
    for (size_t i = n_dims, n = 0; i-- > 0;) {
        char size[24] = "any";
        if (dims[i]) snprintf(size, sizeof size, "%zu", dims[i]);
        n += (size_t)snprintf(out.text + n, sizeof out.text - n, "%s%s", n ? ", " : "", size);
    }
    return out;
}

weft_status wf_hf_check_shape(const wf_hf_reader *r, const wf_tensor *t, size_t n_dims,
                              const size_t dims[4]) {
    bool fits = t->n_dims == n_dims;
    for (size_t i = 0; i < n_dims; i++) fits = fits && (dims[i] == 0 || dims[i] == t->dims[i]);
    if (fits) return WEFT_OK;
    return wf_fail(r->err, WEFT_BAD_MODEL, "tensor '%s' has the shape [%s], expected [%s]", t->name,
                   describe_shape(t->n_dims, t->dims).text, describe_shape(n_dims, dims).text);
}

weft_status wf_hf_check_type(const wf_hf_reader *r, const wf_tensor *t, const wf_tensor *first) {
    if (t->type == first->type) return WEFT_OK;
    return wf_fail(r->err, WEFT_UNSUPPORTED, "tensor '%s' is %s, but '%s' is %s; they must have one type",
                   t->name, wf_type_name(t->type), first->name, wf_type_name(first->type));
}

// Showing

weft_status wf_hf_show(wf_piece **pieces, wf_hf_reader *r, const char *shown, wf_tensor view,
                       size_t n_pieces) {
    wf_stored_tensor t = {.view = view, .n_pieces = n_pieces};
    t.view.name = shown;
    WF_TRY(wf_tensor_measure(&t.view, r->err));
    WF_TRY(wf_catalog_add(r->source, &t, r->err));
    *pieces = r->source->tensors[r->source->n_tensors - 1].pieces;
    return WEFT_OK;
}

typedef struct {
    char stored[64], shown[64]; // prefixes
    unsigned traits;
} place;

static weft_status show_tensor(wf_hf_reader *r, const wf_hf_module *m, const place *at, const char *suffix) {
    char stored[WF_NAME_BYTES], shown[WF_NAME_BYTES];
    snprintf(stored, sizeof stored, "%s%s%s", at->stored, m->stored, suffix);
    snprintf(shown, sizeof shown, "%s%s%s", at->shown, m->shown, suffix);
    if (m->is_optional && !wf_hf_find(r, stored)) return WEFT_OK;
    return (m->transform ? m->transform : wf_hf_as_stored)(r, stored, shown);
}

static weft_status show_modules(wf_hf_reader *r, const wf_hf_module *m, const place *at) {
    for (; m && m->stored; m++) {
        if ((at->traits & m->only) != m->only || (at->traits & m->unless)) continue;
        bool has_bias = m->has_bias;
        if (m->bias_setting) WF_TRY(wf_config_flag(&has_bias, r->config, m->bias_setting, r->err));
        WF_TRY(show_tensor(r, m, at, m->is_bare ? "" : ".weight"));
        if (has_bias) WF_TRY(show_tensor(r, m, at, ".bias"));
    }
    return WEFT_OK;
}

// Reads both a run at a time, so that they never fill memory.
static bool are_copies(const wf_stored_tensor *a, const wf_stored_tensor *b) {
    enum { RUN_ROWS = 256 };
    const wf_tensor *t = &a->view;
    bool same = t->type == b->view.type && t->row_bytes == b->view.row_bytes &&
                memcmp(t->dims, b->view.dims, sizeof t->dims) == 0;
    for (size_t row = 0; same && row < t->n_rows; row += RUN_ROWS) {
        const size_t n_rows = wf_min(RUN_ROWS, t->n_rows - row), offset = row * t->row_bytes;
        same = memcmp(a->data + offset, b->data + offset, n_rows * t->row_bytes) == 0;
        wf_tensor_release(&a->view, row, n_rows);
        wf_tensor_release(&b->view, row, n_rows);
    }
    return same;
}

// A tied pair may be stored under either name, or under both. A stored output that differs is not tied.
static weft_status show_embedding_and_output(wf_hf_reader *r, size_t *n_vocab) {
    static const char OUTPUT[] = "lm_head.weight";
    bool tied = false;
    WF_TRY(wf_config_flag(&tied, r->config, "tie_word_embeddings", r->err));
    char name[WF_NAME_BYTES];
    snprintf(name, sizeof name, "%s.weight", r->architecture->embedding);
    const wf_stored_tensor *embedding = NULL, *output = wf_hf_find(r, OUTPUT);
    const char *stored = tied && output && !wf_hf_find(r, name) ? OUTPUT : name;
    WF_TRY(wf_hf_take(&embedding, r, stored));

    uint32_t n_expected = 0;
    WF_TRY(wf_config_count(&n_expected, r->config, "vocab_size", r->err));
    *n_vocab = embedding->view.n_rows;
    if (*n_vocab != n_expected)
        return wf_fail(r->err, WEFT_BAD_MODEL,
                       "tensor '%s' has %zu rows, but config.json's vocab_size is %" PRIu32,
                       embedding->view.name, *n_vocab, n_expected);
    WF_TRY(wf_metadata_set_u32(r->source->metadata, "general.file_type",
                               wf_type_file_id(embedding->view.type), r->err));
    WF_TRY(wf_hf_as_stored(r, stored, "token_embd.weight"));
    if (!output && (tied || r->needs_no_output)) return WEFT_OK;
    if (tied && (output == embedding || are_copies(embedding, output))) return WEFT_OK;
    return wf_hf_as_stored(r, OUTPUT, "output.weight");
}

static weft_status show_layer(wf_hf_reader *r, const char *stored_prefix, uint32_t number, uint32_t layer) {
    place at = {.traits = r->traits[layer]};
    snprintf(at.stored, sizeof at.stored, "%s%" PRIu32 ".", stored_prefix, number);
    snprintf(at.shown, sizeof at.shown, "blk.%" PRIu32 ".", layer);
    for (size_t i = 0; i < WF_COUNT(r->architecture->layer_modules); i++)
        WF_TRY(show_modules(r, r->architecture->layer_modules[i], &at));
    return WEFT_OK;
}

// The first layer of multi-token prediction becomes one more block. The model runs without it, so one that
// is incomplete is left out.
static weft_status show_mtp(wf_hf_reader *r, skipped *s) {
    if (!s->reads_mtp || r->n_layers == WF_MAX_LAYERS) return WEFT_OK;
    const size_t n_before = r->source->n_tensors;
    place at = {.stored = "mtp."};
    snprintf(at.shown, sizeof at.shown, "blk.%" PRIu32 ".nextn.", r->n_layers);
    weft_status status = show_modules(r, r->architecture->mtp_modules, &at);
    if (status == WEFT_OK) status = show_layer(r, "mtp.layers.", 0, r->n_layers);
    if (status != WEFT_OK) {
        wf_catalog_truncate(r->source, n_before);
        return status == WEFT_NO_MEMORY ? status : WEFT_OK;
    }
    s->has_part[MTP_PART] = false;
    wf_hf_put_count(r, "block_count", ++r->n_layers);
    wf_hf_put_count(r, "nextn_predict_layers", 1);
    wf_hf_put_trait(r, "attention.recurrent_layers", WF_HF_RECURRENT);
    return r->status;
}

static bool is_mtp(const char *name) {
    return wf_name_starts_with(name, "mtp.") || wf_name_starts_with(name, "model.mtp.");
}

// The order comes from the tables, so that it does not depend on how the folder is sharded.
weft_status wf_hf_show_tensors(wf_hf_reader *r, size_t *n_vocab) {
    const wf_hf_architecture *a = r->architecture;
    skipped s = {.architecture = a,
                 .reads_mtp = a->mtp_modules &&
                              json_integer_value(json_object_get(r->config, "mtp_num_hidden_layers")) > 0};
    WF_TRY(list_tensors(r, &s));
    WF_TRY(show_embedding_and_output(r, n_vocab));
    WF_TRY(show_modules(r, a->modules, &(place){.traits = r->traits[0]}));
    for (uint32_t layer = 0; layer < r->n_layers; layer++)
        WF_TRY(show_layer(r, a->layer_prefix, layer, layer));
    WF_TRY(show_mtp(r, &s));
    write_note(r->source, &s);
    for (size_t i = 0; i < r->listing->n_tensors; i++)
        if (!r->used[i] && !is_mtp(r->listing->tensors[i].view.name))
            return wf_fail(r->err, WEFT_UNSUPPORTED,
                           "tensor '%s' is no part of the %s model that config.json describes",
                           r->listing->tensors[i].view.name, a->name);
    return WEFT_OK;
}
