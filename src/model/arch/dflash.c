// DFlash, a draft head: a few of Qwen3's layers fill in a block of mask tokens in one pass. The keys and
// values of earlier positions come from a projection of several of the model's layers. A head for Gemma may
// have that model's further norms and scales.
#include "format/tokens.h"
#include "model/arch/architectures.h"
#include "model/arch/head_loading.h"
#include "model/layers/decoder.h"

#include <string.h>

typedef struct {
    wf_decoder_layer common;
    wf_norm post_attention_norm, post_ffw_norm; // may be absent
    const float *output_scale;                  // may be NULL
} dflash_layer;

typedef struct {
    const wf_matrix *fc;
    wf_norm fc_norm;
    float value_scale; // 0 for none
} dflash_head;

// These go by the same architecture's name.
static void refuse_variants(wf_loader *ld) {
    const char *variant = wf_load_has(ld, "markov_w1")         ? "DSpark"
                          : wf_load_has(ld, "selector_hidden") ? "DFlash2"
                          : wf_metadata_has(wf_source_metadata(ld->source), "lilicorr.hidden_size")
                              ? "LiLiCorr"
                          : wf_load_size(ld, "hyper_connection.count", 0) ? "hyper-connection"
                          : wf_load_size(ld, "attention.kv_lora_rank", 0) ? "latent-attention"
                                                                          : NULL;
    if (variant)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "this is a %s draft head; of that family, weft runs only DFlash",
                     variant);
}

static void load_block_settings(wf_loader *ld) {
    wf_drafting *d = &ld->net->drafting;
    d->block_size = wf_load_size(ld, "block_size", 16);
    if (d->block_size < 2) wf_load_fail(ld, WEFT_BAD_MODEL, "a block of 1 (block_size) holds no guess");
    int64_t mask = -1;
    if (ld->status == WEFT_OK)
        ld->status = wf_metadata_int(wf_source_metadata(ld->source), WF_TOKENIZER_KEY("mask_token_id"), &mask,
                                     ld->err);
    d->mask_token = mask >= 0 && mask <= INT32_MAX ? (weft_token)mask : -1;
}

// The logits' scale goes into the norm's gain.
static void load_output_norm(wf_loader *ld) {
    wf_network *net = ld->net;
    net->logit_cap = (float)wf_load_number(ld, "final_logit_softcapping", 0);
    const float scale = (float)wf_load_number(ld, "logit_scale", 0);
    net->output_norm = wf_load_rms_norm(ld, "output_norm");
    float *gain = scale != 0 ? wf_load_memory(ld, net->shape.width, sizeof *gain) : NULL;
    if (!gain) return;
    for (size_t i = 0; i < net->shape.width; i++) gain[i] = net->output_norm.gain[i] * scale;
    net->output_norm.gain = gain;
}

static wf_activation load_activation(wf_loader *ld) {
    const char *name = wf_load_text(ld, "hidden_activation", "silu");
    if (strcmp(name, "gelu") == 0 || strcmp(name, "gelu_pytorch_tanh") == 0) return WF_GELU_TANH;
    if (strcmp(name, "swigluoai") == 0) return WF_SILU_CLAMPED;
    if (strcmp(name, "silu") != 0)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "the activation '%.40s' (hidden_activation) is not supported",
                     name);
    return WF_SILU;
}

static void load_blocks(wf_loader *ld, wf_decoder_layer *l) {
    wf_attention *a = &l->attention;
    a->bidirectional = !wf_load_flag(ld, "attention.causal", false);
    a->keys_as_values =
        a->key_size == a->value_size && wf_load_has(ld, "attn_k") && !wf_load_has(ld, "attn_v");
    if (a->keys_as_values) a->v_norm = wf_load_rms_norm_of(ld, NULL, a->value_size);
    if (wf_load_has(ld, "attn_sinks")) a->sinks = wf_load_vector(ld, "attn_sinks", a->n_heads);
    wf_load_head_norms(ld, a);
    l->feed_forward = wf_load_feed_forward(ld, WF_OWN_GATE, load_activation(ld));
}

static wf_norm load_optional_norm(wf_loader *ld, const char *name) {
    return wf_load_has(ld, name) ? wf_load_rms_norm(ld, name) : (wf_norm){0};
}

static void load(wf_loader *ld) {
    wf_network *net = ld->net;
    refuse_variants(ld);
    wf_load_head_shape(ld);
    wf_load_check_target_width(ld, net->shape.width, "embedding_length");
    const size_t taps_width = wf_load_target_layers(ld);
    load_block_settings(ld);
    wf_load_head_vocabulary(ld);
    load_output_norm(ld);
    net->embedding_scale = (float)wf_load_number(ld, "embedding_scale", 0);
    net->needs.states = net->needs.branch = net->shape.width;
    dflash_head *h = wf_load_memory(ld, 1, sizeof *h);
    if (!h) return;
    net->extras = h;
    h->fc = wf_load_matrix(ld, "fc", net->shape.width, taps_width);
    h->fc_norm = wf_load_rms_norm(ld, "enc.output_norm");
    h->value_scale = (float)wf_load_number(ld, "attention.value_scale", 0);
    const wf_rope *rope = wf_load_rope(ld, WF_HALVES);
    dflash_layer *layers = wf_load_layers(ld, sizeof *layers);
    while (wf_load_next_layer(ld)) {
        dflash_layer *l = &layers[ld->layer];
        wf_load_decoder_layer(ld, &l->common, rope, "ffn_norm", load_blocks);
        l->post_attention_norm = load_optional_norm(ld, "post_attention_norm");
        l->post_ffw_norm = load_optional_norm(ld, "post_ffw_norm");
        if (wf_load_has(ld, "layer_output_scale"))
            l->output_scale = wf_load_vector(ld, "layer_output_scale", 1);
    }
}

static void encode(wf_pass *p, const wf_network *net, float *states) {
    const dflash_head *h = net->extras;
    wf_project(p, "fc", states, wf_plain(p, p->taps), h->fc);
    wf_normalize(p, states, states, &h->fc_norm);
}

static void store(wf_pass *p, const wf_network *net) {
    const dflash_layer *layers = net->layers;
    wf_rope_tables(p);
    for (size_t i = 0; i < net->shape.n_layers; i++)
        wf_attend_store(p, wf_plain(p, p->states), &layers[i].common.attention);
}

static void forward(wf_pass *p, const wf_network *net) {
    const dflash_head *h = net->extras;
    wf_embed(p);
    wf_rope_tables(p);
    for (size_t i = 0; i < net->shape.n_layers; i++) {
        const dflash_layer *l = (const dflash_layer *)net->layers + i;
        const wf_decoder_layer *c = &l->common;
        wf_attend(p, wf_normed(p, &c->attn_norm), &c->attention);
        wf_project(p, "attn_output", p->branch, wf_plain(p, p->attended), c->attention.output);
        if (h->value_scale != 0) wf_scale_rows(p, p->branch, h->value_scale);
        wf_normalize_add(p, p->x, p->branch, &l->post_attention_norm);
        wf_feed(p, p->branch, wf_normed(p, &c->ffn_norm), &c->feed_forward);
        wf_normalize_add(p, p->x, p->branch, &l->post_ffw_norm);
        if (l->output_scale) wf_scale_rows(p, p->x, *l->output_scale);
    }
}

const wf_architecture wf_dflash = {"dflash", load, forward, encode, store};
