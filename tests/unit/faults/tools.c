#include "engine/prompts/disk_cache.h"
#include "scenarios.h"
#include "tools/measure/perplexity.h"
#include "tools/quantize/imatrix.h"
#include "tools/quantize/quantize.h"

#include <glob.h>
#include <stdio.h>

#define TEXT "A few words to score, in some chunks of eight tokens each."

void write_gguf(const char *input, const char *output) {
    assert_ok(wf_quantize(
        &(wf_quantize_options){.input = input, .output = output, .type = "F16", .n_threads = 1}, &err));
}

static void measure_importance(const char *output) {
    const wf_imatrix_options options = {.engine = *ENGINE(.n_context = 8),
                                        .text = TEXT,
                                        .n_bytes = strlen(TEXT),
                                        .text_name = "text",
                                        .max_chunks = 1,
                                        .output = output};
    size_t n_tokens;
    STEP(wf_imatrix_measure(&n_tokens, model, &options, &err));
    record_file(output);
}

static void quantize(const char *input) {
    const wf_quantize_options options = {
        .input = input, .output = "out.gguf", .type = "Q4_0", .n_threads = 1, .imatrix = "importance"};
    const size_t n_files = count_scratch_files();
    if (SURVIVES(wf_quantize(&options, &err))) {
        record_file(options.output);
        remove(options.output);
    }
    assert_int_equal(count_scratch_files(), n_files);
}

void importance_and_quantizing(void **state) {
    (void)state;
    write_gguf(FIXTURE("tiny-qwen3-moe"), "model.gguf");
    sweep_on("model.gguf", measure_importance, "importance");
    sweep(quantize, "model.gguf");
}

static void score(const char *base_path) {
    wf_perplexity_options options = {.engine = *ENGINE(.n_context = 8),
                                     .text = TEXT,
                                     .n_bytes = strlen(TEXT),
                                     .max_chunks = 2,
                                     .base_path = base_path};
    wf_perplexity_result r;
    for (int i = 0; i < 2; i++, options.compare = true) {
        STEP(wf_perplexity(&r, model, &options, &err));
        record((uint64_t[]){r.logits_digest, r.model_digest, r.text_digest}, 3 * sizeof(uint64_t));
    }
    assert_int_equal(count_scratch_files(), 1);
}

void perplexity(void **state) {
    (void)state;
    sweep_on(FIXTURE("tiny-qwen3"), score, "base");
}

static void answer(weft_engine *e, wf_disk_cache *disk, size_t n_tokens) {
    weft_sequence *s;
    STEP(wf_prefixes_start(&s, e, (wf_prefix){.scope = 1, tokens, n_tokens, n_tokens}, &err));
    begin_call();
    wf_disk_cache_load(disk, s, tokens, n_tokens);
    (void)has_failed(WEFT_OK, "wf_disk_cache_load");
    const size_t n_known = weft_sequence_length(s);
    STEP(weft_sequence_append(s, tokens + n_known, n_tokens - n_known, &err));
    record_logits(s);
    wf_saved saved = {0};
    begin_call();
    wf_disk_cache_save(disk, s, n_tokens, &saved);
    (void)has_failed(WEFT_OK, "wf_disk_cache_save");
    wf_disk_cache_save(disk, s, n_tokens, &saved);
    assert_int_equal(saved.n_spans, n_tokens / WF_CHUNK);
    wf_prefixes_keep(s);
}

// The second engine finds what the first one saved.
static void serve_twice(const char *path) {
    (void)path;
    for (int i = 0; i < 2; i++) {
        weft_engine *e;
        wf_disk_cache *disk;
        assert_ok(weft_engine_new(&e, model, ENGINE(.n_context = 192), &err));
        STEP(wf_disk_cache_open(&disk, e, ".", 1 << 24, NULL, NULL, &err));
        answer(e, disk, 90);
        if (i == 1) answer(e, disk, 100);
        wf_disk_cache_free(disk);
        weft_engine_free(e);
    }
    glob_t entries;
    assert_int_equal(glob("*", 0, NULL, &entries), 0);
    for (size_t i = 0; i < entries.gl_pathc; i++) remove(entries.gl_pathv[i]);
    globfree(&entries);
}

void prompt_caches(void **state) {
    (void)state;
    sweep_on(FIXTURE("tiny-gemma3"), serve_twice, NULL);
    sweep_on(FIXTURE("tiny-lfm2"), serve_twice, NULL);
}
