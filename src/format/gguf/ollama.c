#include "format/gguf/ollama.h"

#include "base/size.h"
#include "format/entry.h"
#include "format/tokens.h"

#include <stdio.h>
#include <stdlib.h>

#define ARCHITECTURE_KEY "general.architecture"
#define TOKENS_KEY WF_TOKENIZER_KEY("tokens")
#define PRE_KEY WF_TOKENIZER_KEY("pre")
#define USE_ANOTHER "; use a GGUF file of this model from Hugging Face"

// After a failure, the steps that would change something do nothing.
typedef struct {
    wf_source *source;
    wf_metadata *m;
    const char *architecture; // static
    weft_status status;
    weft_error *err;
} conversion;

typedef struct {
    char text[WF_NAME_BYTES + 16];
} name;

// Keys

// Those outside `general.` and `tokenizer.` are the architecture's.
static name key_of(const conversion *c, const char *key) {
    const bool is_own = !wf_name_starts_with(key, "general.") && !wf_name_starts_with(key, "tokenizer.");
    name full;
    snprintf(full.text, sizeof full.text, "%s%s%s", is_own ? c->architecture : "", is_own ? "." : "", key);
    return full;
}

// It lasts until a key is set.
static const wf_entry *find(const conversion *c, const char *key) {
    const name full = key_of(c, key);
    for (size_t i = 0; i < wf_metadata_count(c->m); i++)
        if (strcmp(wf_metadata_entry(c->m, i)->key, full.text) == 0) return wf_metadata_entry(c->m, i);
    return NULL;
}

static double number_of(const conversion *c, const char *key, double fallback) {
    (void)wf_metadata_float(c->m, key_of(c, key).text, &fallback, NULL);
    return fallback;
}

static bool says(const conversion *c, const char *key, const char *text) {
    const char *found = "";
    (void)wf_metadata_text(c->m, key_of(c, key).text, &found, NULL);
    return strcmp(found, text) == 0;
}

static void set(conversion *c, const char *key, wf_entry entry) {
    const name full = key_of(c, key);
    entry.key = full.text;
    if (c->status == WEFT_OK) c->status = wf_metadata_set(c->m, &entry, c->err);
}

static void set_number(conversion *c, const char *key, float value) {
    set(c, key, (wf_entry){.kind = WF_VALUE_F32, .n_values = 1, .values = &value});
}

static void set_text(conversion *c, const char *key, const char *text) {
    const wf_string value = {text, strlen(text)};
    set(c, key, (wf_entry){.kind = WF_VALUE_STRING, .n_values = 1, .values = &value});
}

static void copy_key(conversion *c, const char *to, const char *from) {
    const wf_entry *entry = find(c, from);
    if (entry) set(c, to, *entry);
}

static void refuse(conversion *c, const char *why) {
    if (c->status == WEFT_OK) c->status = wf_fail(c->err, WEFT_UNSUPPORTED, "%s" USE_ANOTHER, why);
}

// Tensors

static const wf_tensor *find_tensor(const conversion *c, const char *wanted) {
    for (size_t i = 0; i < c->source->n_tensors; i++)
        if (strcmp(c->source->tensors[i].view.name, wanted) == 0) return &c->source->tensors[i].view;
    return NULL;
}

// In each layer, or outside them.
static void rename_tensors(conversion *c, const char *to, const char *from) {
    for (size_t i = 0; c->status == WEFT_OK && i < c->source->n_tensors; i++) {
        wf_tensor *t = &c->source->tensors[i].view;
        int n_layer_bytes = 0;
        (void)sscanf(t->name, "blk.%*4[0-9].%n", &n_layer_bytes);
        if (strcmp(t->name + n_layer_bytes, from) != 0) continue;
        name renamed;
        snprintf(renamed.text, sizeof renamed.text, "%.*s%s", n_layer_bytes, t->name, to);
        char *copy = strdup(renamed.text);
        if (!copy) {
            c->status = wf_fail_memory(c->err, "listing tensors");
            return;
        }
        free((void *)t->name);
        t->name = copy;
    }
}

// llama.cpp keeps encoders in a file of their own.
static void keep_text_model(conversion *c) {
    static const char *const OTHERS[] = {"v.", "a.", "mm.", "model.vision_tower.", "mtp."};
    wf_source *s = c->source;
    size_t n_kept = 0;
    for (size_t i = 0; i < s->n_tensors; i++) {
        const char *tensor = s->tensors[i].view.name;
        bool is_other = false;
        for (size_t k = 0; k < WF_COUNT(OTHERS); k++) is_other |= wf_name_starts_with(tensor, OTHERS[k]);
        if (is_other)
            free((void *)tensor);
        else
            memmove(&s->tensors[n_kept++], &s->tensors[i], sizeof *s->tensors);
    }
    if (n_kept < s->n_tensors)
        snprintf(s->note, sizeof s->note, "using the text model only; left out: %zu tensors of other parts",
                 s->n_tensors - n_kept);
    s->n_tensors = n_kept;
}

// Vocabularies

static bool has_token(const conversion *c, const char *spelling) {
    const wf_string *tokens = NULL;
    size_t n = 0;
    (void)wf_metadata_strings(c->m, TOKENS_KEY, &tokens, &n, NULL);
    for (size_t i = 0; i < n; i++)
        if (tokens[i].n_bytes == strlen(spelling) && !memcmp(tokens[i].bytes, spelling, tokens[i].n_bytes))
            return true;
    return false;
}

// The converter writes "default" for each pre-tokenizer that it does not know.
static bool lacks_pretokenizer(const conversion *c) {
    return says(c, WF_TOKENIZER_KEY("model"), "gpt2") &&
           (says(c, PRE_KEY, "default") || says(c, PRE_KEY, ""));
}

// The vocabulary may end in tokens for images, which have no row.
static void cut_vocabulary(conversion *c) {
    static const char *const LISTS[] = {TOKENS_KEY, WF_TOKENIZER_KEY("scores"),
                                        WF_TOKENIZER_KEY("token_type")};
    const wf_tensor *embedding = find_tensor(c, "token_embd.weight");
    for (size_t i = 0; embedding && i < WF_COUNT(LISTS); i++) {
        const wf_entry *list = find(c, LISTS[i]);
        if (!list || list->n_values <= embedding->n_rows) continue;
        wf_entry cut = *list;
        cut.n_values = embedding->n_rows;
        set(c, LISTS[i], cut);
    }
}

static void add_no_space(conversion *c) {
    const wf_entry no = {.kind = WF_VALUE_BOOL, .n_values = 1, .values = &(uint8_t){0}};
    if (!find(c, WF_TOKENIZER_KEY("add_space_prefix"))) set(c, WF_TOKENIZER_KEY("add_space_prefix"), no);
}

// Architectures

static void convert_yarn(conversion *c) {
    copy_key(c, "rope.scaling.yarn_beta_fast", "rope.scaling.beta_fast");
    copy_key(c, "rope.scaling.yarn_beta_slow", "rope.scaling.beta_slow");
    copy_key(c, "rope.scaling.yarn_ext_factor", "rope.scaling.extrapolation_factor");
}

// Gemma 3's files have their turns only as a Go template, beside them.
static const char GEMMA3_TEMPLATE[] =
    "{{ bos_token }}{% for m in messages %}"
    "{% if m.role != ['user', 'assistant'][loop.index0 % 2] %}{{ raise_exception('roles must alternate') }}"
    "{% endif %}<start_of_turn>{{ ['user', 'model'][loop.index0 % 2] }}\n{{ m.content | trim "
    "}}<end_of_turn>\n"
    "{% endfor %}{% if add_generation_prompt %}<start_of_turn>model\n{% endif %}";

static void convert_gemma3(conversion *c) {
    const double n_layers = number_of(c, "block_count", 0);
    keep_text_model(c);
    if (find_tensor(c, "dense.0.weight")) set_text(c, ARCHITECTURE_KEY, "gemma-embedding");
    if (!find(c, "rope.local.freq_base") && !find(c, "vision.block_count")) return;

    // The versions that wrote this key gave every model Gemma 2's cap, and did not apply it.
    if (find(c, "rope.global.freq_base")) set_number(c, "final_logit_softcapping", 0);
    copy_key(c, "rope.freq_base", "rope.global.freq_base");
    copy_key(c, "rope.freq_base_swa", "rope.local.freq_base");
    convert_yarn(c);
    if (!find(c, "rope.freq_base")) set_number(c, "rope.freq_base", 1e6F);
    if (!find(c, "attention.layer_norm_rms_epsilon"))
        set_number(c, "attention.layer_norm_rms_epsilon", 1e-6F);
    if (n_layers == 34 || n_layers == 48 || n_layers == 62) { // the 4B, 12B and 27B
        set_text(c, "rope.scaling.type", "linear");
        set_number(c, "rope.scaling.factor", 8);
    }
    cut_vocabulary(c);
    add_no_space(c);
    if (!find(c, "tokenizer.chat_template") && has_token(c, "<start_of_turn>"))
        set_text(c, "tokenizer.chat_template", GEMMA3_TEMPLATE);
}

static void convert_gemma4(conversion *c) {
    keep_text_model(c);
    rename_tensors(c, "ffn_down_exps.scale", "ffn_gate_inp.per_expert_scale");
    if (!says(c, WF_TOKENIZER_KEY("model"), "llama") || !says(c, PRE_KEY, "gemma4")) return;
    set_text(c, WF_TOKENIZER_KEY("model"), "gemma4");
    add_no_space(c);
}

static void convert_gptoss(conversion *c) {
    const size_t n_keys = wf_metadata_count(c->m), n_prefix_bytes = strlen("gptoss.");
    if (find_tensor(c, "blk.0.ffn_gate_up_exps.weight"))
        refuse(c, "this early file of Ollama's interleaves its experts' gates, which is not supported");
    c->architecture = "gpt-oss";
    set_text(c, ARCHITECTURE_KEY, c->architecture);
    for (size_t i = 0; i < n_keys; i++) {
        const wf_entry *entry = wf_metadata_entry(c->m, i);
        if (wf_name_starts_with(entry->key, "gptoss.")) set(c, entry->key + n_prefix_bytes, *entry);
    }
    if (!find(c, "rope.scaling.type")) set_text(c, "rope.scaling.type", "yarn");
    if (lacks_pretokenizer(c)) set_text(c, PRE_KEY, "gpt-4o");
    rename_tensors(c, "attn_output.weight", "attn_out.weight");
    rename_tensors(c, "attn_output.bias", "attn_out.bias");
    rename_tensors(c, "attn_sinks.weight", "attn_sinks");
    rename_tensors(c, "post_attention_norm.weight", "ffn_norm.weight");
}

static void convert_lfm2(conversion *c) {
    if (!find_tensor(c, "output_norm.weight") || find_tensor(c, "token_embd_norm.weight")) return;
    rename_tensors(c, "token_embd_norm.weight", "output_norm.weight");
    if (lacks_pretokenizer(c)) set_text(c, PRE_KEY, "lfm2");
    // These files give the size from before LFM2 adjusts it.
    const wf_tensor *gate = find_tensor(c, "blk.0.ffn_gate.weight");
    if (gate)
        set(c, "feed_forward_length",
            (wf_entry){.kind = WF_VALUE_U64, .n_values = 1, .values = &gate->n_rows});
}

static void convert_llama(conversion *c) {
    copy_key(c, "rope.dimension_count", "attention.head_dim"); // it has the width over the heads
    if (lacks_pretokenizer(c) && has_token(c, "<|start_header_id|>")) set_text(c, PRE_KEY, "llama-bpe");
}

static void convert_mistral3(conversion *c) {
    keep_text_model(c);
    convert_yarn(c);
    copy_key(c, "rope.scaling.yarn_log_multiplier", "rope.scaling.mscale_all_dim");
    copy_key(c, "attention.temperature_scale", "rope.scaling_beta");
    if (number_of(c, "rope.scaling.mscale", 1) != 1)
        refuse(c, "YaRN's mscale (rope.scaling.mscale) must be 1");
    if (says(c, "rope.scaling.type", "default") ||
        (find(c, "rope.scaling.type") && says(c, "rope.scaling.type", "")))
        set_text(c, "rope.scaling.type", "none");
    if (lacks_pretokenizer(c)) set_text(c, PRE_KEY, "tekken");
}

static void convert_qwen3moe(conversion *c) { copy_key(c, "expert_weights_norm", "norm_top_k_prob"); }

static void convert_qwen35(conversion *c) {
    keep_text_model(c);
    convert_qwen3moe(c);
    rename_tensors(c, "ssm_dt.bias", "ssm_dt");
    bool is_reordered = true;
    (void)wf_metadata_bool(c->m, key_of(c, "ssm.v_head_reordered").text, &is_reordered, NULL);
    if (!is_reordered) refuse(c, "its value heads are in another order (ssm.v_head_reordered)");

    // A layer without key heads is recurrent.
    const wf_entry *heads = find(c, "attention.head_count_kv");
    uint8_t is_recurrent[WF_MAX_LAYERS];
    if (!heads || !heads->is_array || heads->n_values > WF_MAX_LAYERS ||
        find(c, "attention.recurrent_layers"))
        return;
    const size_t n = heads->n_values;
    for (size_t i = 0; i < n; i++) {
        int64_t n_heads = 0;
        (void)wf_metadata_int_at(c->m, heads->key, i, n, &n_heads, NULL);
        is_recurrent[i] = n_heads == 0;
    }
    if (memchr(is_recurrent, true, n))
        set(c, "attention.recurrent_layers",
            (wf_entry){.kind = WF_VALUE_BOOL, .is_array = true, .n_values = n, .values = is_recurrent});
}

weft_status wf_gguf_from_ollama(wf_source *source, weft_error *err) {
    static const struct {
        const char *architecture;
        void (*convert)(conversion *c);
    } KNOWN[] = {
        {"gemma3", convert_gemma3},     {"gemma4", convert_gemma4},     {"gptoss", convert_gptoss},
        {"lfm2", convert_lfm2},         {"lfm2moe", convert_lfm2},      {"llama", convert_llama},
        {"mistral3", convert_mistral3}, {"qwen3moe", convert_qwen3moe}, {"qwen35", convert_qwen35},
        {"qwen35moe", convert_qwen35},
    };
    conversion c = {.source = source, .m = source->metadata, .err = err};
    for (size_t i = 0; i < WF_COUNT(KNOWN); i++) {
        if (!says(&c, ARCHITECTURE_KEY, KNOWN[i].architecture)) continue;
        c.architecture = KNOWN[i].architecture;
        KNOWN[i].convert(&c);
    }
    copy_key(&c, WF_END_TOKENS_KEY, WF_TOKENIZER_KEY("eos_token_ids"));
    // It calls every tokenizer.json byte-level, and gives it scores.
    if (lacks_pretokenizer(&c) && find(&c, WF_TOKENIZER_KEY("scores")) && has_token(&c, WF_SPACE_MARK "t") &&
        !has_token(&c, "\u0120t"))
        refuse(&c, "its vocabulary is SentencePiece's but is marked as byte-level, as happens when Ollama "
                   "converts a folder without tokenizer.model");
    return c.status;
}
