#include "tools/quantize/quantize.h"

#include "base/float_mode.h"
#include "base/pool.h"
#include "base/size.h"
#include "format/entry.h"
#include "format/gguf/write.h"
#include "format/watch.h"
#include "tools/quantize/importance.h"
#include "tools/quantize/mix.h"

#include <stdlib.h>
#include <string.h>

// A tensor is converted a batch of runs at a time. A run is whole rows, about RUN_VALUES values in all.
enum { RUN_VALUES = 1 << 14, BATCH_RUNS = 256, QUANTIZATION_VERSION = 2 };

typedef enum { RUN_CONVERTED, RUN_NOT_FINITE, RUN_OVERFLOWS } run_result;

typedef struct {
    const wf_tensor *from, *to;
    const float *importance; // may be NULL
    size_t first_row, n_rows, run_rows;
    size_t capacity; // of each buffer, in values; no type takes more room than a float
    float *gathered, *decoded;
    uint8_t *encoded; // the batch's rows, one after another
    run_result results[BATCH_RUNS];
} batch;

typedef struct {
    const wf_quantize_options *options;
    const wf_mix *mix;
    wf_source *source;
    wf_metadata *metadata;
    wf_importance importance;
    wf_tensor *targets; // one for each of the source's tensors
    size_t n_tensors;
    uint64_t n_bytes_done, n_bytes_total; // of the source's tensors
    wf_pool *pool;
    batch batch;
    wf_output output;
    weft_error *err;
} quantizer;

bool wf_quantize_knows(const char *type) { return wf_mix_find(type) != NULL; }

static weft_status plan_tensors(quantizer *q) {
    const wf_mix_plan plan = wf_mix_plan_for(q->mix, q->source, q->options->imatrix != NULL);
    q->n_tensors = wf_source_tensor_count(q->source);
    q->targets = calloc(q->n_tensors + 1, sizeof *q->targets);
    if (!q->targets) return wf_fail_memory(q->err, "listing tensors");
    for (size_t i = 0; i < q->n_tensors; i++) {
        const wf_tensor *t = wf_source_tensor(q->source, i);
        const bool is_protected = wf_type_block_values(t->type) > 1 && !q->options->allow_requantize;
        // Models such as gpt-oss are published with MXFP4 experts, so there are no better weights to start
        // from.
        const bool is_kept = is_protected && t->type == WF_MXFP4 && t->n_dims == 3;
        if (is_protected && !is_kept)
            return wf_fail(
                q->err, WEFT_BAD_ARGUMENT,
                "%s: tensor '%s' is already quantized, as %s; start from the model's F32, F16 or BF16 "
                "weights, or allow requantizing",
                q->options->input, t->name, wf_type_name(t->type));
        q->targets[i] = *t;
        q->targets[i].type = is_kept ? t->type : wf_mix_type(&plan, t);
        WF_TRY(wf_tensor_measure(&q->targets[i], q->err));
        q->n_bytes_total += wf_tensor_bytes(t);
        q->batch.capacity = wf_max(q->batch.capacity, t->n_cols);
    }
    return WEFT_OK;
}

static weft_status plan_metadata(quantizer *q) {
    const wf_metadata *original = wf_source_metadata(q->source);
    wf_metadata *m = q->metadata = wf_metadata_new();
    if (!m) return wf_fail_memory(q->err, "copying metadata");
    for (size_t i = 0; i < wf_metadata_count(original); i++) {
        const wf_entry *entry = wf_metadata_entry(original, i);
        if (!wf_name_starts_with(entry->key, "split.") &&
            !wf_name_starts_with(entry->key, "quantize.imatrix."))
            WF_TRY(wf_metadata_set(m, entry, q->err));
    }
    if (wf_metadata_has(m, "general.alignment"))
        WF_TRY(wf_metadata_set_u32(m, "general.alignment", WF_GGUF_ALIGNMENT, q->err));
    WF_TRY(wf_metadata_set_u32(m, "general.file_type", wf_mix_file_id(q->mix), q->err));
    if (q->options->imatrix)
        WF_TRY(wf_metadata_set_u32(m, "quantize.imatrix.entries_count", (uint32_t)q->importance.n_measured,
                                   q->err));
    return wf_metadata_set_u32(m, "general.quantization_version", QUANTIZATION_VERSION, q->err);
}

static void convert_run(void *context, size_t run, size_t thread) {
    (void)thread;
    batch *b = context;
    const size_t row = run * b->run_rows, n_rows = wf_min(b->run_rows, b->n_rows - row);
    const size_t n_values = n_rows * b->from->n_cols, slot = row * b->from->n_cols;
    const void *stored = wf_tensor_read(b->from, b->first_row + row, n_rows, b->gathered + slot);
    float *values = b->decoded + slot;
    uint8_t *encoded = b->encoded + row * b->to->row_bytes;
    wf_decode(values, stored, b->from->type, n_values);
    const bool unchanged = b->from->type == b->to->type;
    if (!wf_type_holds(unchanged ? WF_F32 : b->to->type, values, n_values)) {
        b->results[run] = wf_type_holds(WF_F32, values, n_values) ? RUN_OVERFLOWS : RUN_NOT_FINITE;
        return;
    }
    if (unchanged) memcpy(encoded, stored, n_rows * b->to->row_bytes);
    const size_t n_cols = b->from->n_cols;
    for (size_t i = 0; i < n_rows && !unchanged; i++) {
        const size_t expert = (b->first_row + row + i) / b->from->dims[1];
        wf_encode(encoded + i * b->to->row_bytes, values + i * n_cols,
                  b->importance ? b->importance + expert * n_cols : NULL, b->to->type, n_cols);
    }
    b->results[run] = RUN_CONVERTED;
}

static weft_status write_batch(quantizer *q) {
    batch *b = &q->batch;
    const size_t n_runs = wf_div_up(b->n_rows, b->run_rows);
    WF_TRY(wf_source_check(q->source, q->err));
    wf_pool_run(q->pool, convert_run, b, n_runs);
    wf_tensor_release(b->from, b->first_row, b->n_rows);
    WF_TRY(wf_source_check(q->source, q->err));
    for (size_t run = 0; run < n_runs; run++) {
        if (b->results[run] == RUN_NOT_FINITE)
            return wf_fail(q->err, WEFT_BAD_MODEL, "%s: tensor '%s' holds a NaN or an infinite value",
                           q->options->input, b->from->name);
        if (b->results[run] == RUN_OVERFLOWS)
            return wf_fail(q->err, WEFT_UNSUPPORTED, "%s: tensor '%s' holds a value too large for %s",
                           q->options->input, b->from->name, wf_type_name(b->to->type));
    }
    wf_output_write(&q->output, b->encoded, b->n_rows * b->to->row_bytes);
    WF_TRY(wf_output_status(&q->output, q->err));
    q->n_bytes_done += b->n_rows * b->from->row_bytes;
    const wf_quantize_options *options = q->options;
    if (options->progress && !options->progress(options->progress_user, q->n_bytes_done, q->n_bytes_total))
        return wf_fail(q->err, WEFT_CANCELLED, "cancelled; '%s' was not written", options->output);
    return WEFT_OK;
}

static weft_status write_model(quantizer *q) {
    wf_gguf_write_header(&q->output, q->metadata, q->targets, q->n_tensors);
    batch *b = &q->batch;
    for (size_t i = 0; i < q->n_tensors; i++) {
        b->from = wf_source_tensor(q->source, i);
        b->to = &q->targets[i];
        b->importance = wf_importance_of(&q->importance, b->from);
        b->run_rows = wf_max(1, RUN_VALUES / b->from->n_cols);
        const size_t batch_rows = wf_min(BATCH_RUNS * b->run_rows, b->capacity / b->from->n_cols);
        for (b->first_row = 0; b->first_row < b->from->n_rows; b->first_row += batch_rows) {
            b->n_rows = wf_min(batch_rows, b->from->n_rows - b->first_row);
            WF_TRY(write_batch(q));
        }
        wf_output_pad(&q->output, WF_GGUF_ALIGNMENT);
    }
    return WEFT_OK;
}

static weft_status allocate_batch(batch *b, weft_error *err) {
    b->capacity = wf_max(b->capacity, (size_t)BATCH_RUNS * RUN_VALUES);
    b->gathered = calloc(b->capacity, sizeof(float));
    b->decoded = calloc(b->capacity, sizeof(float));
    b->encoded = calloc(b->capacity, wf_type_bytes(WF_F32, 1));
    return b->gathered && b->decoded && b->encoded ? WEFT_OK : wf_fail_memory(err, "converting weights");
}

static weft_status quantize(quantizer *q) {
    const wf_quantize_options *options = q->options;
    q->mix = wf_mix_find(options->type);
    if (!q->mix)
        return wf_fail(q->err, WEFT_BAD_ARGUMENT, "cannot write the weight type '%s'", options->type);
    WF_TRY(wf_source_open(&q->source, options->input, q->err));
    if (options->on_note && wf_source_note(q->source)) options->on_note(wf_source_note(q->source));
    WF_TRY(wf_importance_init(&q->importance, q->source, options->imatrix, q->err));
    WF_TRY(plan_tensors(q));
    WF_TRY(plan_metadata(q));
    WF_TRY(allocate_batch(&q->batch, q->err));
    WF_TRY(wf_pool_new(&q->pool, options->n_threads, q->err));
    WF_TRY(wf_output_open(&q->output, options->output, q->err));
    return wf_output_close(&q->output, write_model(q), q->err);
}

weft_status wf_quantize(const wf_quantize_options *options, weft_error *err) {
    wf_float_mode host_mode;
    wf_float_mode_enter(&host_mode);
    quantizer q = {.options = options, .err = err};
    const weft_status status = quantize(&q);
    wf_pool_free(q.pool);
    free(q.batch.gathered);
    free(q.batch.decoded);
    free(q.batch.encoded);
    free(q.targets);
    wf_metadata_free(q.metadata);
    wf_metadata_free(q.importance.columns);
    wf_source_free(q.source);
    wf_float_mode_leave(&host_mode);
    return status;
}
