#include "base/size.h"
#include "scratch.h"

#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#define WEIGHTS "model.safetensors"
#define LLAMA                                                                                                \
    "{'model_type': 'llama', 'vocab_size': 1024, 'hidden_size': 2, 'intermediate_size': 3, 'head_dim': 6,"   \
    "'num_hidden_layers': 1, 'num_attention_heads': 2, 'num_key_value_heads': 1, 'attention_bias': true,"    \
    "'tie_word_embeddings': true}"
#define GPT2 "{'model_type': 'gpt2', 'vocab_size': 1024, 'n_embd': 2, 'n_layer': 1, 'n_head': 1}"

// A module of F16 tensors, each of which holds the bit patterns first, first + 1 and so on.
typedef struct {
    const char *name;
    int n_rows, n_cols; // as stored; 0 rows for a vector
    int n_biases;
    uint16_t first;
} module;

static const module llama[] = {
    {"embed_tokens", 1024, 2, 0, 0},
    {"norm", 0, 2, 0, 0},
    {"layers.0.input_layernorm", 0, 2, 0, 0},
    {"layers.0.self_attn.q_proj", 12, 2, 12, 0},
    {"layers.0.self_attn.k_proj", 6, 2, 6, 0},
    {"layers.0.self_attn.v_proj", 6, 2, 6, 0},
    {"layers.0.self_attn.o_proj", 2, 12, 2, 0},
    {"layers.0.post_attention_layernorm", 0, 2, 0, 0},
    {"layers.0.mlp.gate_proj", 3, 2, 0, 0},
    {"layers.0.mlp.up_proj", 3, 2, 0, 0},
    {"layers.0.mlp.down_proj", 2, 3, 0, 0},
    {0},
};

static const module gpt2[] = {
    {"wte", 1024, 2, 0, 0},
    {"wpe", 4, 2, 0, 0},
    {"ln_f", 0, 2, 2, 0},
    {"h.0.ln_1", 0, 2, 2, 0},
    {"h.0.attn.c_attn", 2, 6, 6, 0},
    {"h.0.attn.c_proj", 2, 2, 2, 0},
    {"h.0.ln_2", 0, 2, 2, 0},
    {"h.0.mlp.c_fc", 2, 9, 9, 0},
    {"h.0.mlp.c_proj", 9, 2, 2, 0},
    {0},
};

// JSON with single quotes.
static json_t *parse(const char *text) {
    char copy[1024];
    snprintf(copy, sizeof copy, "%s", text);
    for (char *quote; (quote = strchr(copy, '\''));) *quote = '"';
    json_t *value = json_loads(copy, 0, NULL);
    assert_non_null(value);
    return value;
}

static void save_config(const char *base, const char *changes) {
    json_t *config = parse(base), *update = parse(changes);
    assert_int_equal(json_object_update(config, update), 0);
    assert_int_equal(json_dump_file(config, "config.json", 0), 0);
    json_decref(update);
    json_decref(config);
}

static void add_tensor(json_t *header, buffer *data, const char *name, int n_rows, int n_cols,
                       uint16_t first) {
    const json_int_t begin = (json_int_t)data->n_bytes;
    for (int i = 0; i < (n_rows ? n_rows : 1) * n_cols; i++) put(data, &(uint16_t){first + i}, 2);
    json_t *shape = n_rows ? json_pack("[ii]", n_rows, n_cols) : json_pack("[i]", n_cols);
    json_object_set_new(header, name,
                        json_pack("{ss so s[II]}", "dtype", "F16", "shape", shape, "data_offsets", begin,
                                  (json_int_t)data->n_bytes));
}

static void add_module(json_t *header, buffer *data, const char *prefix, const module *m) {
    char name[100];
    snprintf(name, sizeof name, "%s%s.weight", prefix, m->name);
    add_tensor(header, data, name, m->n_rows, m->n_cols, m->first);
    snprintf(name, sizeof name, "%s%s.bias", prefix, m->name);
    if (m->n_biases) add_tensor(header, data, name, 0, m->n_biases, m->first);
}

// `extra` may be NULL. `changes` are merged into the header.
static void save_weights(const char *prefix, const module *modules, const module *extra,
                         const char *changes) {
    static buffer data, file;
    data.n_bytes = file.n_bytes = 0;
    json_t *header = json_object(), *update = parse(changes);
    for (; modules->name; modules++) add_module(header, &data, prefix, modules);
    if (extra) add_module(header, &data, "", extra);
    assert_int_equal(json_object_update_recursive(header, update), 0);
    char text[4096] = {0};
    json_dumpb(header, text, sizeof text - 1, 0);
    put_string(&file, text);
    put(&file, data.bytes, data.n_bytes);
    save(WEIGHTS, file.bytes, file.n_bytes);
    json_decref(update);
    json_decref(header);
}

static int enter_llama_folder(void **state) {
    if (enter_scratch(state) != 0) return -1;
    save_config(LLAMA, "{}");
    save_weights("model.", llama, NULL, "{'__metadata__': {'format': 'pt'}}");
    return symlink(WEFT_FIXTURES "/tiny-gpt2/tokenizer.json", "tokenizer.json");
}

#define assert_values(source, name, n_cols, n_rows, ...)                                                     \
    assert_tensor(source, &(toy_tensor){name, WF_F16, n_cols, n_rows, (uint16_t[]){__VA_ARGS__},             \
                                        2 * (n_cols) * (n_rows)})

static void llama_heads_are_interleaved(void **state) {
    (void)state;
    wf_source *source = open_source(".");
    assert_values(source, "blk.0.attn_q.weight", 2, 12, 0, 1, 6, 7, 2, 3, 8, 9, 4, 5, 10, 11, 12, 13, 18, 19,
                  14, 15, 20, 21, 16, 17, 22, 23);
    assert_values(source, "blk.0.attn_q.bias", 12, 1, 0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11);
    assert_values(source, "blk.0.attn_k.weight", 2, 6, 0, 1, 6, 7, 2, 3, 8, 9, 4, 5, 10, 11);
    assert_values(source, "blk.0.attn_k.bias", 6, 1, 0, 3, 1, 4, 2, 5);
    assert_values(source, "blk.0.attn_v.bias", 6, 1, 0, 1, 2, 3, 4, 5);
    assert_int_equal(int_key(source, "llama.attention.key_length"), 6);
    assert_int_equal(int_key(source, "llama.rope.dimension_count"), 6);
    assert_int_equal(int_key(source, "llama.attention.head_count_kv"), 1);
    wf_source_free(source);
}

static void gpt2_matrices_are_transposed(void **state) {
    (void)state;
    save_config(GPT2, "{'n_inner': 9}");
    for (int i = 0; i < 2; i++) {
        save_weights(i ? "transformer." : "", gpt2, NULL, "{'h.0.attn.bias': {'dtype': 'BOOL'}}");
        wf_source *source = open_source(".");
        assert_values(source, "blk.0.attn_qkv.weight", 2, 6, 0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11);
        assert_values(source, "blk.0.attn_qkv.bias", 6, 1, 0, 1, 2, 3, 4, 5);
        assert_values(source, "blk.0.ffn_down.weight", 9, 2, 0, 2, 4, 6, 8, 10, 12, 14, 16, 1, 3, 5, 7, 9, 11,
                      13, 15, 17);
        assert_values(source, "position_embd.weight", 2, 4, 0, 1, 2, 3, 4, 5, 6, 7);
        assert_int_equal(wf_source_tensor_count(source), 16);
        assert_int_equal(int_key(source, "gpt2.feed_forward_length"), 9);
        wf_source_free(source);
    }
}

static bool has_output(const module *modules, const module *output) {
    save_weights("model.", modules, output, "{}");
    wf_source *source = open_source(".");
    const bool found = wf_source_find(source, "output.weight") != NULL;
    wf_source_free(source);
    return found;
}

static void only_a_separate_output_is_shown(void **state) {
    (void)state;
    const module copy = {"lm_head", 1024, 2, 0, 0}, other = {"lm_head", 1024, 2, 0, 1};
    assert_false(has_output(llama, NULL));
    assert_false(has_output(llama, &copy));
    assert_false(has_output(llama + 1, &copy));
    assert_true(has_output(llama, &other));
    save_config(LLAMA, "{'tie_word_embeddings': false}");
    assert_true(has_output(llama, &copy));
}

static double float_key(const wf_source *source, const char *key) {
    double value = 0;
    weft_error err;
    assert_ok(wf_metadata_float(wf_source_metadata(source), key, &value, &err));
    return value;
}

#define LLAMA3                                                                                               \
    "'rope_type': 'llama3', 'factor': 8, 'low_freq_factor': 1, 'high_freq_factor': 4, "                      \
    "'original_max_position_embeddings': 128"

static void both_spellings_of_rope_agree(void **state) {
    (void)state;
    const char *const spellings[][2] = {
        {"{'rope_theta': 1000, 'rope_scaling': {" LLAMA3 "}}",
         "{'rope_theta': 1000, 'rope_scaling': {'type': 'linear', 'factor': 2}}"},
        {"{'rope_parameters': {'rope_theta': 1e3, " LLAMA3 "}}",
         "{'rope_parameters': {'rope_theta': 1e3, 'rope_type': 'linear', 'factor': 2}}"},
    };
    const float expected[] = {1.000000F, 2.339117F,
                              8.000001F}; // transformers' plain frequencies over its scaled ones
    for (size_t i = 0; i < WF_COUNT(spellings); i++) {
        save_config(LLAMA, spellings[i][0]);
        wf_source *source = open_source(".");
        const wf_tensor *t = wf_source_find(source, "rope_freqs.weight");
        assert_true(t && t->type == WF_F32 && t->n_cols == 3);
        wf_tensor_release(t, 0, 1);
        float divisors[3];
        wf_decode(divisors, wf_tensor_rows(t, 0, 1, NULL), WF_F32, 3);
        for (size_t k = 0; k < 3; k++) assert_float_equal(divisors[k], expected[k], 1e-5);
        assert_true(float_key(source, "llama.rope.freq_base") == 1000);
        wf_source_free(source);

        save_config(LLAMA, spellings[i][1]);
        source = open_source(".");
        assert_true(float_key(source, "llama.rope.scaling.factor") == 2);
        assert_null(wf_source_find(source, "rope_freqs.weight"));
        wf_source_free(source);
    }
}

static void settings_are_refused_by_name(void **state) {
    (void)state;
    static const struct {
        const char *base, *changes;
        weft_status status;
        const char *words;
    } cases[] = {
        {LLAMA, "{'model_type': 'novel'}", WEFT_UNSUPPORTED, "architecture 'novel'"},
        {LLAMA, "{'hidden_act': 'gelu'}", WEFT_UNSUPPORTED, "'hidden_act' is \"gelu\""},
        {LLAMA, "{'rope_scaling': {'type': 'dynamic'}}", WEFT_UNSUPPORTED, "\"dynamic\""},
        {LLAMA, "{'rope_parameters': {'rope_type': 'novel'}}", WEFT_UNSUPPORTED, "\"novel\""},
        {LLAMA, "{'rope_scaling': {'rope_type': 'llama3'}}", WEFT_BAD_MODEL, "'factor' is missing"},
        {LLAMA, "{'partial_rotary_factor': 0.5}", WEFT_UNSUPPORTED, "partial_rotary_factor"},
        {LLAMA, "{'quantization_config': {'bits': 4}}", WEFT_UNSUPPORTED, "quantization_config"},
        {LLAMA, "{'num_attention_heads': 0}", WEFT_BAD_MODEL, "'num_attention_heads' is 0"},
        {LLAMA, "{'hidden_size': 'two'}", WEFT_BAD_MODEL, "'hidden_size' is \"two\""},
        {LLAMA, "{'head_dim': 3}", WEFT_UNSUPPORTED, "head size is 3"},
        {LLAMA, "{'head_dim': 4}", WEFT_BAD_MODEL, "k_proj.weight' has 6 outputs"},
        {LLAMA, "{'vocab_size': 60000000}", WEFT_BAD_MODEL, "vocab_size is 60000000"},
        {LLAMA, "{'num_hidden_layers': 1025}", WEFT_UNSUPPORTED, "'num_hidden_layers' is 1025"},
        {LLAMA, "{'num_hidden_layers': 2}", WEFT_BAD_MODEL, "lack 'layers.1.input_layernorm.weight'"},
        {LLAMA, "{'tie_word_embeddings': false}", WEFT_BAD_MODEL, "lack 'lm_head.weight'"},
        {LLAMA, "{'mlp_bias': true}", WEFT_BAD_MODEL, "gate_proj.bias"},
        {LLAMA, "{'attention_bias': false}", WEFT_UNSUPPORTED, "q_proj.bias' is no part"},
        {GPT2, "{'activation_function': 'gelu'}", WEFT_UNSUPPORTED, "activation_function"},
        {GPT2, "{'scale_attn_by_inverse_layer_idx': true}", WEFT_UNSUPPORTED,
         "scale_attn_by_inverse_layer_idx"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        save_config(cases[i].base, cases[i].changes);
        assert_refused(".", cases[i].status, cases[i].words);
    }
    save_text("config.json", "{\n\"model_type\": ");
    assert_refused(".", WEFT_BAD_MODEL, "config.json: the file is not JSON: line 2");
}

static void damaged_weights_are_diagnosed(void **state) {
    (void)state;
    static buffer file;
    load(&file, WEIGHTS);
    for (size_t n = file.n_bytes - 1; n > 0; n--) {
        assert_int_equal(truncate(WEIGHTS, (off_t)n), 0);
        assert_refused(".", WEFT_BAD_MODEL, WEIGHTS ": the file is truncated");
    }
    save_weights("", llama, NULL, "{'norm.weight': {'dtype': 'F8_E4M3'}}");
    assert_refused(".", WEFT_UNSUPPORTED, "'norm.weight' has the weight type F8_E4M3");
    save_weights("", llama, NULL, "{'norm.weight': {'shape': [-2]}}");
    assert_refused(".", WEFT_BAD_MODEL, "'norm.weight' has no valid dtype and shape");
    save_weights("", llama, NULL, "{'norm.weight': {'shape': [3]}}");
    assert_refused(".", WEFT_BAD_MODEL, "'norm.weight' has data_offsets");
    save_weights("", llama, NULL, "{'norm.weight': {'data_offsets': [2, 6]}}");
    assert_refused(".", WEFT_BAD_MODEL, "overlap");
    save_text(WEIGHTS, "version https://git-lfs.github.com/spec/v1\n");
    assert_refused(".", WEFT_BAD_MODEL, WEIGHTS ": this is a Git LFS pointer");
    assert_int_equal(rename(WEIGHTS, "pytorch_model.bin"), 0);
    assert_refused(".", WEFT_UNSUPPORTED, "PyTorch checkpoint, 'pytorch_model.bin'");
}

static void shards_are_found_through_their_index(void **state) {
    (void)state;
    const char *index = WEIGHTS ".index.json";
    assert_int_equal(rename(WEIGHTS, "a"), 0);
    save_text(index, "{\"weight_map\": {\"x\": \"a\", \"y\": \"b\", \"z\": \"a\"}}");
    assert_refused(".", WEFT_IO, "b: cannot open");
    save_weights("", (module[]){{"lm_head", 1024, 2, 0, 1}, {0}}, NULL, "{}");
    assert_int_equal(rename(WEIGHTS, "b"), 0);
    wf_source *source = open_source(".");
    assert_non_null(wf_source_find(source, "output.weight"));
    wf_source_free(source);
    save_text(index, "{\"weight_map\": {\"x\": \"../a\"}}");
    assert_refused(".", WEFT_BAD_MODEL, "names no file of this folder");
}

// The command's tests hold whole tensors to the converter's; these runs start and end anywhere in a piece.
static void any_run_of_rows_is_part_of_the_whole(void **state) {
    (void)state;
    static const char *const MODELS[] = {"tiny-mixtral", "tiny-gpt-oss", "tiny-gpt-oss-mxfp4", "tiny-qwen35",
                                         "tiny-qwen35-moe"};
    for (size_t m = 0; m < WF_COUNT(MODELS); m++) {
        char path[4096];
        snprintf(path, sizeof path, WEFT_FIXTURES "/%s", MODELS[m]);
        wf_source *source = open_source(path);
        for (size_t i = 0; i < wf_source_tensor_count(source); i++) {
            static buffer whole;
            const wf_tensor *t = wf_source_tensor(source, i);
            assert_in_range(t->n_rows * t->row_bytes, 1, sizeof whole.bytes);
            assert_tensor(source, &(toy_tensor){t->name, t->type, t->n_cols, t->n_rows,
                                                wf_tensor_rows(t, 0, t->n_rows, whole.bytes),
                                                t->n_rows * t->row_bytes});
        }
        wf_source_free(source);
    }
}

#define folder_test(test) cmocka_unit_test_setup_teardown(test, enter_llama_folder, leave_scratch)

int main(void) {
    const struct CMUnitTest tests[] = {
        folder_test(llama_heads_are_interleaved),
        folder_test(gpt2_matrices_are_transposed),
        folder_test(only_a_separate_output_is_shown),
        folder_test(both_spellings_of_rope_agree),
        folder_test(settings_are_refused_by_name),
        folder_test(damaged_weights_are_diagnosed),
        folder_test(shards_are_found_through_their_index),
        cmocka_unit_test(any_run_of_rows_is_part_of_the_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
