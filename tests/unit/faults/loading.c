#include "format/tokens.h"
#include "scenarios.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void record_tokenizer(const wf_tokenizer *t) {
    for (weft_token token = 0; (size_t)token < wf_tokenizer_size(t); token++)
        record((bool[]){wf_token_is_control(t, token), wf_token_is_end(t, token)}, 2);
    weft_token *ids;
    char *text;
    size_t n_ids, n_bytes;
    STEP(wf_tokenize(t, SAMPLE, strlen(SAMPLE), WEFT_ADD_SPECIAL | WEFT_PARSE_SPECIAL, &ids, &n_ids, &err));
    record(ids, n_ids * sizeof *ids);
    STEP(wf_detokenize(t, ids, n_ids, WEFT_PARSE_SPECIAL, &text, &n_bytes, &err));
    record(text, n_bytes);
    free(text);
    free(ids);
}

static void tokenize(const char *path) {
    (void)path;
    record_tokenizer(wf_model_tokenizer(model));
}

void tokenizing(void **state) {
    (void)state;
    static const char *const PATHS[] = {FIXTURE("tiny-llama"), FIXTURE("tiny-llama-odd"),
                                        FIXTURE("encoders/bert"), FIXTURE("encoders/nomic-bert-moe")};
    for (size_t i = 0; i < WF_COUNT(PATHS); i++) sweep_on(PATHS[i], tokenize, NULL);
}

// An open that got over a failure must give the same model.
static void record_model(const weft_model *m) {
    uint64_t digest;
    assert_ok(wf_digest_model(&digest, wf_model_source(m), &err));
    record(&digest, sizeof digest);
    record_tokenizer(wf_model_tokenizer(m));
    weft_sampling own = {.size = sizeof own};
    assert_ok(weft_model_sampling(m, &own, &err));
    record((float[]){own.temperature, own.top_p, (float)own.top_k, (float)weft_model_pooling(m)},
           4 * sizeof(float));
    const char *source = "";
    (void)wf_metadata_text(wf_source_metadata(wf_model_source(m)), "tokenizer.chat_template", &source, NULL);
    record(source, strlen(source));
}

static void open_with(const char *path, const weft_model_options *options) {
    weft_model *m;
    if (SURVIVES(weft_model_open(&m, path, options, &err))) record_model(m);
    weft_model_free(m);
}

static void open_packed(const char *path) { open_with(path, LOADING(.no_repack = false)); }
static void open_unpacked(const char *path) {
    open_with(path, LOADING(.no_repack = true, .rope_scaling = "yarn", .rope_factor = 2));
}
static void open_on_threads(const char *path) {
    open_with(path, &(weft_model_options){.size = sizeof(weft_model_options), .n_threads = 3});
}

void opening_folders(void **state) {
    (void)state;
    glob_t found;
    assert_int_equal(
        glob(FIXTURE("{tiny-*,encoders/*,heads/qwen35}/"), GLOB_BRACE | GLOB_ONLYDIR, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) sweep(open_packed, found.gl_pathv[i]);
    globfree(&found);
}

// The old form of a BERT's vocabulary, and templates in files.
void opening_unusual_folders(void **state) {
    (void)state;
    assert_int_equal(symlink(FIXTURE("encoders/bert/config.json"), "config.json"), 0);
    assert_int_equal(symlink(FIXTURE("encoders/bert/model.safetensors"), "model.safetensors"), 0);
    save_text("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nthe\nsea\n##a\n<s>\n");
    save_text("tokenizer_config.json",
              "{\"model_max_length\": 1000000000000000019884624838656, "
              "\"added_tokens_decoder\": {\"8\": {\"content\": \"<s>\", \"special\": true}}}");
    save_text("chat_template.jinja", "{{ messages }}");
    assert_int_equal(mkdir("additional_chat_templates", 0700), 0);
    save_text("additional_chat_templates/tool_use.jinja", "{{ tools }}");
    sweep(open_packed, ".");
    save_text("tokenizer_config.json", "{\"additional_special_tokens\": [\"<s>\"]}");
    save_text("added_tokens.json", "{\"<s>\": 8, \"Sea\": 9, \"the\": 5}");
    sweep(open_packed, ".");
    assert_int_equal(remove("additional_chat_templates/tool_use.jinja") | remove("additional_chat_templates"),
                     0);
}

static void open_parts(const char *path) {
    wf_source *source;
    if (SURVIVES(wf_source_open(&source, path, &err)))
        record(&(size_t){wf_source_tensor_count(source)}, sizeof(size_t));
    wf_source_free(source);
}

static void save_part(const char *path, uint16_t index, const char *tensor) {
    static buffer file;
    file.n_bytes = 0;
    put_header(&file, 1, 3);
    put_split_keys(&file, index, 2, 2);
    put_tensors(&file, &(toy_tensor){tensor, WF_F32, 1, 1, &(float){1}, sizeof(float)}, 1, 32);
    save(path, file.bytes, file.n_bytes);
}

void opening_gguf_files(void **state) {
    (void)state;
    static const char *const PATHS[] = {FIXTURE("tiny-qwen35-moe"),
                                        FIXTURE("encoders/xlm-roberta-classifier"), FIXTURE("tiny-gemma4"),
                                        FIXTURE("tiny-llama-odd")};
    for (size_t i = 0; i < WF_COUNT(PATHS); i++) {
        write_gguf(PATHS[i], "model.gguf");
        sweep(open_packed, "model.gguf");
    }
    sweep(open_unpacked, "model.gguf");
    sweep(open_on_threads, "model.gguf");
    save_part("a-00001-of-00002.gguf", 0, "first");
    save_part("a-00002-of-00002.gguf", 1, "second");
    sweep(open_parts, "a-00001-of-00002.gguf");
}

static wf_metadata *vocabulary;

// One that serves every kind.
static void make_vocabulary(const char *kind, const char *pretokenizer) {
    enum { N_BYTES = 256 };
    static const char *const WORDS[] = {"<unk>", "<s>", "</s>", WF_SPACE_MARK, "s",
                                        "e",     "a",   "se",   "sea",         " "};
    static const wf_string MERGES[] = {{"s e", 3}, {"se a", 4}};
    char bytes[N_BYTES][8];
    wf_string spellings[WF_COUNT(WORDS) + N_BYTES];
    int32_t types[WF_COUNT(spellings)];
    const float scores[WF_COUNT(spellings)] = {0};
    for (size_t i = 0; i < WF_COUNT(spellings); i++) {
        const size_t byte = i - WF_COUNT(WORDS);
        if (byte < N_BYTES) snprintf(bytes[byte], sizeof *bytes, "<0x%02zX>", byte);
        const char *text = byte < N_BYTES ? bytes[byte] : WORDS[i];
        spellings[i] = (wf_string){text, strlen(text)};
        types[i] = i == 0           ? WF_TOKEN_UNKNOWN
                   : i < 3          ? WF_TOKEN_CONTROL
                   : byte < N_BYTES ? WF_TOKEN_BYTE
                                    : WF_TOKEN_NORMAL;
    }
    wf_metadata *m = vocabulary = wf_metadata_new();
    assert_ok(wf_metadata_set_text(m, WF_TOKENIZER_KEY("model"), kind, &err));
    assert_ok(wf_metadata_set_text(m, WF_TOKENIZER_KEY("pre"), pretokenizer, &err));
    assert_ok(wf_metadata_set_strings(m, WF_TOKENIZER_KEY("tokens"), spellings, WF_COUNT(spellings), &err));
    assert_ok(wf_metadata_set_floats(m, WF_TOKENIZER_KEY("scores"), scores, WF_COUNT(spellings), &err));
    assert_ok(wf_metadata_set_ints(m, WF_TOKENIZER_KEY("token_type"), types, WF_COUNT(spellings), &err));
    assert_ok(wf_metadata_set_strings(m, WF_TOKENIZER_KEY("merges"), MERGES, WF_COUNT(MERGES), &err));
    assert_ok(wf_metadata_set_u32(m, WF_TOKENIZER_KEY("unknown_token_id"), 0, &err));
    assert_ok(wf_metadata_set_u32(m, WF_TOKENIZER_KEY("bos_token_id"), 1, &err));
    assert_ok(wf_metadata_set_u32(m, WF_TOKENIZER_KEY("eos_token_id"), 2, &err));
    assert_ok(wf_metadata_set_bool(m, WF_NFC_KEY, true, &err));
}

static void load_tokenizer(const char *kind) {
    (void)kind;
    wf_tokenizer *t;
    STEP(wf_tokenizer_new(&t, vocabulary, &err));
    record_tokenizer(t);
    wf_tokenizer_free(t);
}

void tokenizers_of_every_kind(void **state) {
    (void)state;
    static const char *const KINDS[][2] = {
        {"llama", "default"},  {"gemma4", "gemma4"},   {"t5", "default"},      {"rwkv", "default"},
        {"plamo2", "default"}, {"gpt2", "whitespace"}, {"gpt2", "sarvam-moe"}, {"gpt2", "deepseek-v3"}};
    for (size_t i = 0; i < WF_COUNT(KINDS); i++) {
        make_vocabulary(KINDS[i][0], KINDS[i][1]);
        sweep(load_tokenizer, KINDS[i][0]);
        wf_metadata_free(vocabulary);
    }
}
