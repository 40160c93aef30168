// A tokenizer's tables, from GGUF keys or from a folder, and a text. The text also goes through a sound
// tokenizer, which must give it back.
#include "../unit/text/toy_tokenizers.h"
#include "bundle.h"
#include "engine/internal.h"
#include "format/hf/tokenizer/tokenizer.h"
#include "text/buffer.h"
#include "text/utf8.h"

enum { FOLDER_VOCAB = 48 };

static weft_error err;

static bool equal(wf_string a, wf_string b) {
    return a.n_bytes == b.n_bytes && memcmp(a.bytes, b.bytes, a.n_bytes) == 0;
}

static bool is_utf8(wf_string s) { return wf_utf8_valid_prefix(s.bytes, s.n_bytes) == s.n_bytes; }

static void collect(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    REQUIRE(kind == WEFT_TEXT_ANSWER && n_bytes > 0 && is_utf8((wf_string){text, n_bytes}));
    wf_builder_add(user, text, n_bytes);
}

// A stream gives whole characters, and all the tokens' text if that is UTF-8.
static void check_stream(const weft_model *model, const weft_token *tokens, size_t n_tokens) {
    wf_builder streamed = {0}, joined = {0};
    weft_stream *stream = NULL;
    REQUIRE(weft_stream_new(&stream, model, NULL, collect, &streamed, &err) == WEFT_OK);
    for (size_t i = 0, n_bytes; i < n_tokens; i++) {
        const char *text = weft_token_text(model, tokens[i], &n_bytes);
        REQUIRE(text && weft_stream_push(stream, tokens[i], &err) == WEFT_OK);
        if (!weft_token_is_control(model, tokens[i])) wf_builder_add(&joined, text, n_bytes);
    }
    REQUIRE(weft_stream_finish(stream, &err) == WEFT_OK);
    wf_string got, whole;
    REQUIRE(wf_builder_take(&got, &streamed, &err) == WEFT_OK);
    REQUIRE(wf_builder_take(&whole, &joined, &err) == WEFT_OK);
    REQUIRE(!is_utf8(whole) || equal(got, whole));
    weft_stream_free(stream);
    free(streamed.buffer.data);
    free(joined.buffer.data);
}

static void check_text(wf_tokenizer *tokenizer, wf_string text, unsigned flags, bool must_come_back) {
    const weft_model model = {.tokenizer = tokenizer};
    weft_token *tokens = NULL;
    size_t n_tokens = 0, n_bytes = 0;
    if (!succeeds(weft_tokenize(&model, text.bytes, text.n_bytes, flags, &tokens, &n_tokens, &err), &err)) {
        REQUIRE(!must_come_back && !tokens);
        return;
    }
    char *decoded = NULL;
    REQUIRE(weft_detokenize(&model, tokens, n_tokens, flags, &decoded, &n_bytes, &err) == WEFT_OK);
    REQUIRE(decoded[n_bytes] == '\0');
    REQUIRE(!must_come_back || equal((wf_string){decoded, n_bytes}, text));
    check_stream(&model, tokens, n_tokens);
    weft_free(decoded);
    weft_free(tokens);
}

static void check_tables(const wf_metadata *m, wf_string text, unsigned flags) {
    wf_tokenizer *tokenizer = NULL;
    if (succeeds(wf_tokenizer_new(&tokenizer, m, &err), &err)) check_text(tokenizer, text, flags, false);
    wf_tokenizer_free(tokenizer);
}

static void check_files(const bundle *b, wf_string text, unsigned flags) {
    const bundle_file *gguf = find_file(b, ".gguf");
    if (gguf) {
        wf_source *source = NULL;
        if (succeeds(wf_source_open(&source, scratch_path(gguf->name), &err), &err))
            check_tables(wf_source_metadata(source), text, flags);
        wf_source_free(source);
        return;
    }
    wf_metadata *m = wf_metadata_new();
    json_t *config = json_pack("{ss}", "model_type", b->options.model & 1 ? "gemma4" : "llama");
    REQUIRE(m && config);
    if (succeeds(wf_hf_read_tokenizer(m, scratch_path(""), config, FOLDER_VOCAB, &err), &err))
        check_tables(m, text, flags);
    json_decref(config);
    wf_metadata_free(m);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const bundle b = read_bundle(data, size);
    const bundle_file *file = find_file(&b, "text");
    if (!file) return 0;
    char *bytes = malloc(wf_max(file->content.n_bytes, 1)); // so that a read past the text is seen
    REQUIRE(bytes);
    const wf_string text = {memcpy(bytes, file->content.bytes, file->content.n_bytes), file->content.n_bytes};
    const unsigned flags = b.options.engine & (WEFT_ADD_SPECIAL | WEFT_PARSE_SPECIAL);
    write_bundle(&b);
    check_files(&b, text, flags);
    remove_bundle(&b);

    size_t n_toys;
    const toy_tokenizer *toy = toy_tokenizers(&n_toys);
    toy += b.options.tokenizer % n_toys;
    check_text(toy->tokenizer, text, flags & WEFT_PARSE_SPECIAL, toy_keeps(toy, text));
    free(bytes);
    return 0;
}
