// The folders of BERT, RoBERTa, XLM-RoBERTa and Jina's BERT, bare or with a classifier.
#include "format/hf/arch/encoder.h"
#include "format/pooling_keys.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The heads that pre-training leaves behind take no part in an embedding.
const char *const wf_hf_encoder_ignored[] = {
    "embeddings.position_ids", "embeddings.token_type_ids", ".rotary_emb.inv_freq", "cls.", "lm_head.", NULL};

void wf_hf_mark_encoder(wf_hf_reader *r) {
    r->is_encoder = r->needs_no_output = true;
    wf_hf_put_flag(r, "attention.causal", false);
    const uint32_t n_types = wf_hf_get_count(r, r->config, "type_vocab_size", 2);
    if (r->status == WEFT_OK)
        r->status =
            wf_metadata_set_u32(r->source->metadata, "tokenizer.ggml.token_type_count", n_types, r->err);
}

// Classifiers

// llama.cpp takes the number of scores from these.
static weft_status put_labels(wf_hf_reader *r, size_t n_labels) {
    wf_string *labels = calloc(n_labels, sizeof *labels);
    if (!labels) return wf_fail_memory(r->err, "reading the labels");
    char key[WF_NAME_BYTES];
    for (size_t i = 0; i < n_labels; i++) {
        snprintf(key, sizeof key, "%zu", i);
        const char *label = json_string_value(json_object_get(json_object_get(r->config, "id2label"), key));
        labels[i] = label ? (wf_string){label, strlen(label)} : (wf_string){"", 0};
    }
    snprintf(key, sizeof key, "%s.classifier.output_labels", r->architecture->name);
    const weft_status status = wf_metadata_set_strings(r->source->metadata, key, labels, n_labels, r->err);
    free(labels);
    return status;
}

static weft_status show_linear(wf_hf_reader *r, const char *stored, const char *shown) {
    static const char *const SUFFIXES[] = {"weight", "bias"};
    for (size_t i = 0; i < 2; i++) {
        char from[WF_NAME_BYTES], to[WF_NAME_BYTES];
        snprintf(from, sizeof from, "%s.%s", stored, SUFFIXES[i]);
        snprintf(to, sizeof to, "%s.%s", shown, SUFFIXES[i]);
        WF_TRY(wf_hf_as_stored(r, from, to));
    }
    return WEFT_OK;
}

// The classifier of another task has the same name. It stays unused, and is refused as such.
static bool classifies_texts(const wf_hf_reader *r) {
    const char *name = json_string_value(json_array_get(json_object_get(r->config, "architectures"), 0));
    return !name || !(strstr(name, "ForTokenClassification") || strstr(name, "ForMultipleChoice"));
}

static weft_status show_classifier(wf_hf_reader *r, const char *dense, const char *output) {
    // Only a classifier reads the pooler, which most folders have anyway.
    wf_hf_find(r, "pooler.dense.weight");
    wf_hf_find(r, "pooler.dense.bias");
    char name[WF_NAME_BYTES];
    snprintf(name, sizeof name, "%s.weight", output);
    const wf_stored_tensor *t = classifies_texts(r) ? wf_hf_find(r, name) : NULL;
    if (!t) return WEFT_OK;
    static const wf_config_limit HEAD[] = {
        {"classifier_pooling", {"\"cls\""}}, {"classifier_activation", {"\"tanh\""}}, {0}};
    WF_TRY(wf_config_check(r->config, HEAD, r->err));
    WF_TRY(show_linear(r, dense, "cls"));
    WF_TRY(show_linear(r, output, "cls.output"));
    WF_TRY(put_labels(r, t->view.n_rows));
    wf_hf_put_count(r, WF_POOLING_KEY, WF_POOLING_RANK);
    return r->status;
}

weft_status wf_hf_pooled_classifier(wf_hf_reader *r, const char *stored, const char *shown) {
    (void)stored;
    (void)shown;
    return show_classifier(r, "pooler.dense", "classifier");
}

static weft_status roberta_classifier(wf_hf_reader *r, const char *stored, const char *shown) {
    (void)stored;
    (void)shown;
    return show_classifier(r, "classifier.dense", "classifier.out_proj");
}

// Parts of matrices

static weft_status show_rows(wf_hf_reader *r, const wf_stored_tensor *t, const char *shown, size_t first,
                             size_t n_rows) {
    const wf_tensor view = {.type = t->view.type, .n_dims = 2, .dims = {t->view.n_cols, n_rows}};
    wf_piece *piece = NULL;
    WF_TRY(wf_hf_show(&piece, r, shown, view, 1));
    *piece = wf_piece_of(t, first, n_rows);
    return WEFT_OK;
}

// RoBERTa counts positions from after its padding token's id.
static uint32_t first_position(wf_hf_reader *r) {
    return r->architecture == &wf_hf_roberta ? wf_hf_get_count_or_zero(r, "pad_token_id") + 1 : 0;
}

static weft_status positions(wf_hf_reader *r, const char *stored, const char *shown) {
    const wf_stored_tensor *t = NULL;
    WF_TRY(wf_hf_take(&t, r, stored));
    const size_t first = first_position(r);
    WF_TRY(wf_hf_check_shape(r, &t->view, 2, (size_t[4]){0, first + r->n_context}));
    return show_rows(r, t, shown, first, r->n_context);
}

static weft_status show_half(wf_hf_reader *r, const char *stored, const char *shown, size_t half) {
    const wf_stored_tensor *t = NULL;
    WF_TRY(wf_hf_take(&t, r, stored));
    const size_t n_rows = wf_hf_get_count(r, r->config, "intermediate_size", 0);
    WF_TRY(wf_hf_check_shape(r, &t->view, 2, (size_t[4]){0, 2 * n_rows}));
    return show_rows(r, t, shown, half * n_rows, n_rows);
}

static weft_status first_half(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_half(r, stored, shown, 0);
}
static weft_status second_half(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_half(r, stored, shown, 1);
}

// The tables

static void read_config(wf_hf_reader *r) {
    wf_hf_copy_layer_count(r, "num_hidden_layers");
    const uint32_t n_rows = wf_hf_get_count(r, r->config, "max_position_embeddings", 512);
    const uint32_t first = first_position(r);
    if (n_rows <= first)
        wf_hf_fail(r, WEFT_BAD_MODEL, "'max_position_embeddings' is %" PRIu32 ", expected more than %" PRIu32,
                   n_rows, first);
    r->n_context = n_rows - first;
    wf_hf_put_count(r, "context_length", r->n_context);
    wf_hf_copy_count(r, "embedding_length", "hidden_size", 0);
    wf_hf_copy_count(r, "feed_forward_length", "intermediate_size", 0);
    wf_hf_copy_count(r, "attention.head_count", "num_attention_heads", 0);
    wf_hf_put_number(r, "attention.layer_norm_epsilon",
                     wf_hf_get_number(r, r->config, "layer_norm_eps", 1e-12));
    wf_hf_mark_encoder(r);
}

#define TYPES_AND_NORM                                                                                       \
    {.stored = "embeddings.token_type_embeddings", .shown = "token_types"}, {                                \
        "embeddings.LayerNorm", "token_embd_norm", .has_bias = true                                          \
    }

static const wf_hf_module bert_modules[] = {
    {"embeddings.position_embeddings", "position_embd", .transform = positions},
    TYPES_AND_NORM,
    {"", "", wf_hf_pooled_classifier, .is_bare = true},
    {0},
};

static const wf_hf_module roberta_modules[] = {
    {"embeddings.position_embeddings", "position_embd", .transform = positions},
    TYPES_AND_NORM,
    {"", "", roberta_classifier, .is_bare = true},
    {0},
};

static const wf_hf_module attention[] = {
    {"attention.self.query", "attn_q", .has_bias = true},
    {"attention.self.key", "attn_k", .has_bias = true},
    {"attention.self.value", "attn_v", .has_bias = true},
    {"attention.output.dense", "attn_output", .has_bias = true},
    {"attention.output.LayerNorm", "attn_output_norm", .has_bias = true},
    {0},
};

static const wf_hf_module feed_forward[] = {
    {"intermediate.dense", "ffn_up", .has_bias = true},
    {"output.dense", "ffn_down", .has_bias = true},
    {"output.LayerNorm", "layer_output_norm", .has_bias = true},
    {0},
};

// The optional ones tell the model for code from the others. llama.cpp would take the first half of its
// matrix for the gate, so the halves are shown apart.
static const wf_hf_module jina_modules[] = {
    {"attention.self.layer_norm_q", "attn_q_norm", .has_bias = true, .is_optional = true},
    {"attention.self.layer_norm_k", "attn_k_norm", .has_bias = true, .is_optional = true},
    {"layer_norm_1", "attn_norm_2", .has_bias = true, .is_optional = true},
    {"mlp.gated_layers", "ffn_up", .is_optional = true},
    {"mlp.up_gated_layer", "ffn_up", first_half, .is_optional = true},
    {"mlp.up_gated_layer", "ffn_gate", second_half, .is_optional = true},
    {"mlp.wo", "ffn_down", .has_bias = true},
    {"mlp.layernorm", "layer_output_norm", .has_bias = true},
    {0},
};

static const char *const old_names[][2] = {
    {"LayerNorm.weight", "LayerNorm.gamma"}, {"LayerNorm.bias", "LayerNorm.beta"}, {0}};
static const char *const jina_code_names[][2] = {
    {"mlp.wo", "mlp.down_layer"}, {"mlp.layernorm", "layer_norm_2"}, {0}};

static const wf_config_limit limits[] = {{"hidden_act", {"\"gelu\""}},
                                         {"position_embedding_type", {"\"absolute\""}},
                                         {"is_decoder", {"false"}},
                                         {0}};
static const wf_config_limit jina_limits[] = {
    {"feed_forward_type", {"\"geglu\""}}, {"is_decoder", {"false"}}, {0}};

static const wf_config_default roberta_defaults[] = {{"pad_token_id", "1"}, {0}};

#define BERT_NAMES                                                                                           \
    .layer_prefix = "encoder.layer.", .embedding = "embeddings.word_embeddings",                             \
    .ignored = wf_hf_encoder_ignored, .read_config = read_config

static const wf_hf_architecture jina = {
    .name = "jina-bert-v2",
    .prefix = "bert.",
    BERT_NAMES,
    .modules = bert_modules + 1,
    .layer_modules = {attention, jina_modules},
    .synonyms = jina_code_names,
    .limits = jina_limits,
};

static const wf_hf_architecture *bert_or_jina(const json_t *config) {
    const char *kind = json_string_value(json_object_get(config, "position_embedding_type"));
    return kind && strcmp(kind, "alibi") == 0 ? &jina : &wf_hf_bert;
}

const wf_hf_architecture wf_hf_bert = {
    .name = "bert",
    .prefix = "bert.",
    BERT_NAMES,
    .modules = bert_modules,
    .layer_modules = {attention, feed_forward},
    .synonyms = old_names,
    .limits = limits,
    .refine = bert_or_jina,
};

const wf_hf_architecture wf_hf_roberta = {
    .name = "bert",
    .prefix = "roberta.",
    BERT_NAMES,
    .modules = roberta_modules,
    .layer_modules = {attention, feed_forward},
    .synonyms = old_names,
    .defaults = roberta_defaults,
    .limits = limits,
};
