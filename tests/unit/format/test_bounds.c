// The stated limits of model files, at each and one past it. Where a whole model at the limit would be slow
// to build, it is enough that the reader gets as far as what the file lacks.
#include "base/size.h"
#include "format/catalog.h"
#include "format/entry.h"
#include "format/hf/config.h"
#include "format/tokens.h"
#include "scratch.h"
#include "text/tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATH "toy.gguf"

static buffer b;
static weft_error err;

// Zeros follow the buffer's bytes.
static void save_with_size(const char *path, size_t n_bytes) {
    save(path, b.bytes, b.n_bytes);
    assert_int_equal(truncate(path, (off_t)n_bytes), 0);
}

static void expect(bool is_past, const char *words) {
    if (is_past)
        assert_refused(PATH, WEFT_BAD_MODEL, words);
    else
        wf_source_free(open_source(PATH));
}

static void gguf_headers(void **state) {
    (void)state;
    for (size_t past = 0; past < 2; past++) {
        put_header(&b, WF_MAX_TENSORS + past, 0);
        save(PATH, b.bytes, b.n_bytes);
        assert_refused(PATH, WEFT_BAD_MODEL, past ? "over the limit of 1048576" : "truncated");

        put_header(&b, 0, WF_MAX_KEYS + past);
        for (unsigned i = 0; i < WF_MAX_KEYS + past; i++)
            put_key(&b, (char[]){(char)('0' + i % 70), (char)('0' + i / 70), 0}, WF_VALUE_U8, "", 1);
        save(PATH, b.bytes, b.n_bytes);
        expect(past, "over the limit of 4096");

        char name[WF_NAME_BYTES + 1] = "";
        put_header(&b, 0, 1);
        put_key(&b, memset(name, 'a', WF_NAME_BYTES - 1 + past), WF_VALUE_U8, "", 1);
        save(PATH, b.bytes, b.n_bytes);
        expect(past, "over the limit of 255");

        put_header(&b, 0, 1);
        put_key(&b, "a", WF_VALUE_ARRAY, &(uint32_t){WF_VALUE_U8}, 4);
        put_u64(&b, WF_MAX_ARRAY_VALUES + past);
        save_with_size(PATH, b.n_bytes + WF_MAX_ARRAY_VALUES + past);
        expect(past, "over the limit of 4194304");

        put_header(&b, 0, 1);
        put_key(&b, "a", WF_VALUE_STRING, "", 0);
        put_u64(&b, WF_MAX_HEADER_BYTES + past - b.n_bytes - 8);
        save(PATH, b.bytes, b.n_bytes);
        assert_refused(PATH, WEFT_BAD_MODEL, past ? "past the limit of 128 MiB" : "truncated");

        put_header(&b, 0, 3);
        put_split_keys(&b, 0, (uint16_t)(WF_MAX_FILES + past), 0);
        save(PATH, b.bytes, b.n_bytes);
        assert_refused(PATH, WEFT_BAD_MODEL, past ? "the limit is 4096" : "part 1 of 4096");
    }
}

static void files_of_a_folder(void **state) {
    (void)state;
    for (size_t past = 0; past < 2; past++) {
        b.n_bytes = 0;
        for (size_t i = 0; i < 2 * (WF_JSON_MAX_DEPTH + past); i++)
            put(&b, i < WF_JSON_MAX_DEPTH + past ? "[" : "]", 1);
        save("config.json", b.bytes, b.n_bytes);
        assert_refused(".", WEFT_BAD_MODEL, past ? "nested more than 128 deep" : "expected a JSON object");
    }
    json_t *config = json_pack("{si,si}", "at", WF_MAX_SIZE, "past", WF_MAX_SIZE + 1);
    assert_ok(wf_config_count(&(uint32_t){0}, config, "at", &err));
    assert_fails(wf_config_count(&(uint32_t){0}, config, "past", &err), WEFT_BAD_MODEL, "from 1 to 2^26");
    json_decref(config);

    wf_file file;
    save_with_size("config.json", WF_MAX_HEADER_BYTES);
    assert_ok(wf_hf_map_text(&file, "config.json", &err));
    wf_file_unmap(file);
    save_with_size("config.json", WF_MAX_HEADER_BYTES + 1);
    assert_refused(".", WEFT_BAD_MODEL,
                   "config.json: the file has 134217729 bytes, and the limit is 128 MiB");
}

// A folder's keys, tensors and files get no check from the reader of GGUF.
static void what_a_folder_becomes(void **state) {
    (void)state;
    static uint8_t values[WF_MAX_ARRAY_VALUES + 1];
    wf_source *source = calloc(1, sizeof *source);
    assert_non_null(source);
    wf_metadata *m = source->metadata = wf_metadata_new();
    assert_fails(wf_metadata_set_bytes(m, "a", (wf_string){(char *)values, sizeof values}, &err),
                 WEFT_BAD_MODEL, "the limit is 4194304");
    for (unsigned i = 0; i < WF_MAX_KEYS; i++)
        assert_ok(wf_metadata_set_u32(m, (char[]){(char)('0' + i % 70), (char)('0' + i / 70), 0}, 0, &err));
    assert_fails(wf_metadata_set_u32(m, "a", 0, &err), WEFT_BAD_MODEL, "more than 4096 keys");

    char name[WF_NAME_BYTES + 1] = "";
    memset(name, 'a', WF_NAME_BYTES);
    assert_ok(wf_catalog_add(source, &(wf_stored_tensor){.view.name = name + 1}, &err));
    assert_fails(wf_catalog_add(source, &(wf_stored_tensor){.view.name = name}, &err), WEFT_BAD_MODEL,
                 "more than 255 bytes");

    wf_file file;
    source->n_files = WF_MAX_FILES; // without mapping so many
    assert_fails(wf_catalog_map(&file, source, PATH, &err), WEFT_BAD_MODEL, "more than 4096 files");
    source->n_files = 0;
    wf_source_free(source);
}

typedef struct {
    const char *architecture, *key;
    uint32_t limit;
    const char *words;
} size_limit;

// A model that is all ones but for one key, and that lacks most of its first layer.
static void open_changed(const size_limit *changed, uint32_t value) {
    static const char *const KEYS[] = {"context_length",       "embedding_length",
                                       "attention.head_count", "attention.layer_norm_rms_epsilon",
                                       "ssm.time_step_rank",   "ssm.group_count",
                                       "ssm.state_size",       "ssm.inner_size",
                                       "block_count",          "attention.key_length"};
    static const float zero;
    const toy_tensor tensors[] = {{"token_embd.weight", WF_F32, 1, 1, &zero, 4},
                                  {"output_norm.weight", WF_F32, 1, 1, &zero, 4},
                                  {"blk.0.attn_norm.weight", WF_F32, 1, 1, &zero, 4}};
    char key[64];
    put_header(&b, WF_COUNT(tensors), 0);
    put_key(&b, "general.architecture", WF_VALUE_STRING, "", 0);
    put_string(&b, changed->architecture);
    uint8_t n_keys = 2;
    for (size_t i = 0; i < WF_COUNT(KEYS); i++) {
        if (strcmp(KEYS[i], changed->key) == 0) continue;
        snprintf(key, sizeof key, "%s.%s", changed->architecture, KEYS[i]);
        put_key(&b, key, WF_VALUE_U32, &(uint32_t){strstr(key, "key_length") ? 2 : 1}, 4);
        n_keys++;
    }
    snprintf(key, sizeof key, "%s.%s", changed->architecture, changed->key);
    put_key(&b, key, WF_VALUE_U32, &value, 4);
    b.bytes[16] = n_keys;
    put_tensors(&b, tensors, WF_COUNT(tensors), 32);
    save(PATH, b.bytes, b.n_bytes);
    weft_model *model = NULL;
    assert_int_not_equal(weft_model_open(&model, PATH, NULL, &err), WEFT_OK);
}

static void sizes_of_a_network(void **state) {
    (void)state;
    static const size_limit limits[] = {
        {"llama", "block_count", 1024, "expected 1 to 1024"},
        {"qwen35", "nextn_predict_layers", 16, "expected 1 to 16"},
        {"llama", "attention.head_count", 4096, "expected 1 to 4096"},
        {"llama", "attention.key_length", 4096, "expected 1 to 4096"},
        {"llama", "context_length", 1 << 26, "expected 1 to 67108864"},
        {"llama", "expert_count", 16384, "expected 1 to 16384"},
        {"qwen35", "ssm.state_size", 512, "over 512 long"},
    };
    for (const size_limit *l = limits; l < limits + WF_COUNT(limits); l++)
        for (uint32_t past = 0; past < 2; past++) {
            open_changed(l, l->limit + past);
            if (past != (strstr(err.message, l->words) != NULL)) fail_msg("%s: %s", l->key, err.message);
        }
}

static weft_status load_unigram(size_t n_tokens, size_t token_bytes, size_t replacement_bytes) {
    enum { MOST_TOKENS = WF_MAX_VOCAB_BYTES / WF_MAX_TOKEN_BYTES + 1 };
    static char letters[WF_MAX_TOKEN_BYTES + 1];
    static wf_string tokens[MOST_TOKENS];
    static int32_t types[MOST_TOKENS];
    static const float scores[MOST_TOKENS];
    memset(letters, 'a', sizeof letters);
    for (size_t i = 0; i < n_tokens; i++) {
        tokens[i] = (wf_string){letters, token_bytes};
        types[i] = i == 0 ? WF_TOKEN_NORMAL : WF_TOKEN_UNUSED;
    }
    char charsmap[WF_MAX_REPLACEMENT_BYTES + 6] = ""; // an empty trie, and one replacement
    memset(charsmap + 4, 'a', replacement_bytes);
    wf_metadata *m = wf_metadata_new();
    assert_ok(wf_metadata_set_text(m, WF_TOKENIZER_KEY("model"), "t5", &err));
    assert_ok(wf_metadata_set_text(m, WF_SPACE_RULE_KEY, "keep", &err));
    assert_ok(wf_metadata_set_strings(m, WF_TOKENIZER_KEY("tokens"), tokens, n_tokens, &err));
    assert_ok(wf_metadata_set_ints(m, WF_TOKENIZER_KEY("token_type"), types, n_tokens, &err));
    assert_ok(wf_metadata_set_floats(m, WF_TOKENIZER_KEY("scores"), scores, n_tokens, &err));
    assert_ok(wf_metadata_set_bytes(m, WF_CHARSMAP_KEY, (wf_string){charsmap, sizeof charsmap}, &err));
    wf_tokenizer *t = NULL;
    const weft_status status = wf_tokenizer_new(&t, m, &err);
    wf_tokenizer_free(t);
    wf_metadata_free(m);
    return status;
}

static void tables_of_a_tokenizer(void **state) {
    (void)state;
    assert_ok(load_unigram(2048, 16384, 128));
    assert_fails(load_unigram(2049, 16384, 128), WEFT_BAD_MODEL, "the limit is 32 MiB");
    assert_fails(load_unigram(1, 16385, 128), WEFT_BAD_MODEL,
                 "token 0 has 16385 bytes, and the limit is 16384");
    assert_fails(load_unigram(1, 1, 129), WEFT_BAD_MODEL, "replacement of 129 bytes, and the limit is 128");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(gguf_headers),
        scratch_test(files_of_a_folder),
        cmocka_unit_test(what_a_folder_becomes),
        scratch_test(sizes_of_a_network),
        cmocka_unit_test(tables_of_a_tokenizer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
