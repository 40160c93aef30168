// weft embed: an embedding, or rerank scores, for each line of a text.
#include "base/clock.h"
#include "base/size.h"
#include "cli/commands/embed/output.h"
#include "cli/load.h"
#include "cli/terminal/destination.h"
#include "cli/terminal/input.h"
#include "cli/terminal/terminal.h"
#include "format/file.h"
#include "format/output.h"
#include "text/buffer.h"
#include "tools/embedding_norm.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const settings *s;
    input_text input, separator, pair_separator, query;
    weft_model *model;
    weft_engine *engine;
    weft_input *texts;
    size_t *lengths, n_texts;
    embed_table table;
} embedding;

// Texts

// Where the next separator starts, or the end.
static const char *find(const char *from, const char *end, const input_text *separator) {
    for (; (size_t)(end - from) >= separator->n_bytes; from++)
        if (*from == *separator->bytes && memcmp(from, separator->bytes, separator->n_bytes) == 0)
            return from;
    return end;
}

static weft_status split_texts(embedding *e, weft_error *err) {
    const char *end = e->input.bytes + e->input.n_bytes;
    wf_buffer list = {0};
    for (const char *at = e->input.bytes;; at += e->separator.n_bytes) {
        if (!wf_buffer_reserve(&list, e->n_texts + 1, sizeof *e->texts))
            return wf_fail_memory(err, "listing the texts");
        const char *stop = find(at, end, &e->separator);
        e->texts = list.data;
        e->texts[e->n_texts++] = (weft_input){.bytes = at, .n_bytes = (size_t)(stop - at)};
        at = stop;
        if (at == end) break;
    }
    e->lengths = malloc(e->n_texts * sizeof *e->lengths);
    if (!e->lengths) return wf_fail_memory(err, "listing the texts");
    for (size_t i = 0; i < e->n_texts; i++) e->lengths[i] = 1; // see name_bad_text
    return WEFT_OK;
}

static weft_status read_texts(embedding *e, weft_error *err) {
    const settings *s = e->s;
    WF_TRY(read_argument(&e->separator, s->embed.separator, true, err));
    WF_TRY(read_argument(&e->pair_separator, s->embed.pair_separator, true, err));
    if (!e->separator.n_bytes || !e->pair_separator.n_bytes)
        return usage_error(err, "a separator cannot be empty");
    if (s->embed.query) WF_TRY(read_argument(&e->query, s->embed.query, !s->no_escape, err));
    WF_TRY(read_prompt(&e->input, s, !s->no_escape, err));
    if (e->input.n_bytes == 0)
        return wf_fail(err, WEFT_UNSUPPORTED, "the input is empty: there is nothing to embed");
    return split_texts(e, err);
}

// The line on which a text starts.
static size_t line_of(const embedding *e, size_t text) {
    size_t line = 1;
    for (const char *c = e->input.bytes; c < e->texts[text].bytes; c++) line += *c == '\n';
    return line;
}

// The library counts texts from 0, and stops at the first whose length it cannot take.
static weft_status name_bad_text(const embedding *e, weft_status status, weft_error *err) {
    const size_t limit = weft_engine_context_size(e->engine);
    for (size_t i = 0; i < e->n_texts; i++) {
        if (status == WEFT_BAD_ARGUMENT && e->lengths[i] == 0)
            return wf_fail(err, WEFT_UNSUPPORTED, "line %zu has no tokens, so this model cannot embed it",
                           line_of(e, i));
        if (status == WEFT_CONTEXT_FULL && e->lengths[i] > limit)
            return wf_fail(err, status, "line %zu has %zu tokens%s, but the context holds %zu; %s",
                           line_of(e, i), e->lengths[i], e->table.are_scores ? " with its query" : "", limit,
                           e->s->embed.truncate ? "raise -c" : "shorten it, or pass --truncate");
    }
    return status;
}

// Computing

static weft_embed_options embed_options(const settings *s, const char *label) {
    return (weft_embed_options){.size = sizeof(weft_embed_options),
                                .progress = show_labelled_progress,
                                .progress_user = (void *)label,
                                .pooling = (weft_pooling)s->embed.pooling,
                                .normalize = s->embed.norm == WF_NORM_EUCLIDEAN,
                                .truncate = s->embed.truncate};
}

static weft_status embed_texts(embedding *e, weft_error *err) {
    const weft_embed_options options = embed_options(e->s, "embedding");
    embed_table *t = &e->table;
    if (!options.pooling && !weft_model_pooling(e->model))
        return wf_fail(err, WEFT_UNSUPPORTED, "this model %s; to embed with it anyway, give --pooling",
                       weft_model_score_count(e->model) ? "is a reranker" : "generates text");
    WF_TRY(weft_embed(e->engine, e->texts, e->n_texts, &options, &t->values, e->lengths, err));
    t->width = weft_model_embedding_size(e->model);
    for (size_t i = 0; i < e->n_texts; i++)
        t->n_rows += options.pooling == WEFT_POOL_NONE
                         ? wf_min(e->lengths[i], weft_engine_context_size(e->engine))
                         : 1;
    const size_t norm = e->s->embed.norm;
    for (size_t r = 0; norm != SIZE_MAX && norm != WF_NORM_EUCLIDEAN && r < t->n_rows; r++)
        wf_rescale_embedding(t->values + r * t->width, t->width, norm);
    return WEFT_OK;
}

// Takes each text's query off its front, unless there is one for all. A classifier needs none.
static weft_status find_queries(weft_input *queries, embedding *e, weft_error *err) {
    for (size_t i = 0; i < e->n_texts; i++) {
        weft_input *t = &e->texts[i];
        const char *end = t->bytes + t->n_bytes, *stop = find(t->bytes, end, &e->pair_separator);
        if (e->query.bytes) {
            queries[i] = (weft_input){.bytes = e->query.bytes, .n_bytes = e->query.n_bytes};
        } else if (stop < end) {
            queries[i] = (weft_input){.bytes = t->bytes, .n_bytes = (size_t)(stop - t->bytes)};
            t->bytes = stop + e->pair_separator.n_bytes;
            t->n_bytes = (size_t)(end - t->bytes);
        } else if (e->table.width == 1) {
            return usage_error(err,
                               "a reranker needs a query, and line %zu has none: give --query, or start each "
                               "line with its query and '%s'",
                               line_of(e, i), e->s->embed.pair_separator);
        }
    }
    return WEFT_OK;
}

static bool is_same_query(const weft_input *a, const weft_input *b) {
    if (!a->bytes || !b->bytes) return a->bytes == b->bytes;
    return a->n_bytes == b->n_bytes && memcmp(a->bytes, b->bytes, a->n_bytes) == 0;
}

static weft_status score_runs(embedding *e, const weft_input *queries, weft_error *err) {
    const weft_embed_options options = embed_options(e->s, "scoring");
    const embed_table *t = &e->table;
    for (size_t first = 0, end = 0; first < e->n_texts; first = end) {
        while (end < e->n_texts && is_same_query(&queries[first], &queries[end])) end++;
        float *scores;
        WF_TRY(weft_rerank(e->engine, queries[first].bytes ? &queries[first] : NULL, e->texts + first,
                           end - first, &options, &scores, e->lengths + first, err));
        memcpy(t->values + first * t->width, scores, (end - first) * t->width * sizeof *scores);
        weft_free(scores);
    }
    return WEFT_OK;
}

static weft_status score_texts(embedding *e, weft_error *err) {
    embed_table *t = &e->table;
    *t = (embed_table){.n_rows = e->n_texts, .width = weft_model_score_count(e->model), .are_scores = true};
    t->values = calloc(t->n_rows * t->width + 1, sizeof *t->values);
    weft_input *queries = calloc(e->n_texts, sizeof *queries);
    weft_status status =
        t->values && queries ? find_queries(queries, e, err) : wf_fail_memory(err, "scoring");
    if (status == WEFT_OK) status = score_runs(e, queries, err);
    free(queries);
    return status;
}

static bool wants_scores(const embedding *e) {
    const size_t pooling = e->s->embed.pooling;
    if (e->s->embed.query || pooling == POOL_RANK) return true;
    return !pooling && !weft_model_pooling(e->model) && weft_model_score_count(e->model);
}

static void note_blank_texts(const embedding *e) {
    size_t n_blank = 0, first = 0;
    for (size_t i = 0; i < e->n_texts; i++)
        if (strspn(e->texts[i].bytes, " \t") >= e->texts[i].n_bytes && n_blank++ == 0) first = i;
    if (n_blank) note("blank texts have rows too: %zu, the first on line %zu", n_blank, line_of(e, first));
}

static void report(const embedding *e, double seconds) {
    const size_t limit = weft_engine_context_size(e->engine);
    size_t n_tokens = 0, n_cut = 0, first_cut = 0;
    for (size_t i = 0; i < e->n_texts; i++) {
        n_tokens += wf_min(e->lengths[i], limit);
        if (e->lengths[i] > limit && n_cut++ == 0) first_cut = i;
    }
    if (n_cut)
        note("cut %zu text%s to %zu tokens, the first on line %zu", n_cut, n_cut == 1 ? "" : "s", limit,
             line_of(e, first_cut));
    note("%zu text%s, %zu tokens, %.1f t/s | %s", e->n_texts, e->n_texts == 1 ? "" : "s", n_tokens,
         (double)n_tokens / seconds, describe_engine(e->model, e->engine).text);
}

static embed_format choose_format(const settings *s) {
    if (s->embed.format != EMBED_AUTO) return (embed_format)s->embed.format;
    return s->embed.output && wf_name_ends_with(s->embed.output, ".npy") ? EMBED_NPY : EMBED_JSON;
}

// Nothing is written until every text has its result.
static weft_status compute_and_write(embedding *e, wf_output *file, weft_error *err) {
    const double start = wf_seconds();
    const weft_status status = wants_scores(e) ? score_texts(e, err) : embed_texts(e, err);
    clear_progress();
    if (status != WEFT_OK) return name_bad_text(e, status, err);
    note_blank_texts(e);
    report(e, wf_seconds() - start);
    return write_table(file, &e->table, choose_format(e->s), err);
}

static weft_status embed(embedding *e, weft_error *err) {
    const settings *s = e->s;
    const char *path = s->embed.output;
    WF_TRY(read_texts(e, err));
    WF_TRY(open_named_model(&e->model, s, err));
    const weft_engine_options options = engine_options(s);
    WF_TRY(new_engine(&e->engine, e->model, &options, err));
    if (!path) return compute_and_write(e, NULL, err);
    wf_output file;
    defer_interrupts();
    weft_status status = wf_output_open(&file, path, err);
    if (status == WEFT_OK) status = wf_output_close(&file, compute_and_write(e, &file, err), err);
    deliver_interrupts();
    return status;
}

static weft_status run(const settings *s, weft_error *err) {
    if (!has_input(s)) return usage_error(err, "no text: give -f FILE, -p TEXT or --stdin");
    if (s->embed.query && s->embed.pooling && s->embed.pooling != POOL_RANK)
        return usage_error(err, "--query asks for scores, and --pooling for embeddings; give one");
    for (const char *const *format = EMBED_FORMATS; s->embed.output && *format; format++)
        if (strcmp(s->embed.output, *format) == 0)
            return usage_error(err, "-o names a file here; for a format, give --embd-output-format %s",
                               *format);
    if (!s->embed.output && choose_format(s) == EMBED_NPY && isatty(STDOUT_FILENO))
        return usage_error(err, "npy is binary; name a file with -o");
    if (s->embed.output)
        WF_TRY(check_destination((destination){.path = s->embed.output, .kind = FILE_EMBEDDINGS}, s, err));
    embedding e = {.s = s};
    const weft_status status = embed(&e, err);
    (e.table.are_scores ? free : weft_free)(e.table.values);
    weft_engine_free(e.engine);
    weft_model_free(e.model);
    free(e.lengths);
    free(e.texts);
    free(e.input.bytes);
    free(e.separator.bytes);
    free(e.pair_separator.bytes);
    free(e.query.bytes);
    return status;
}

const command embed_command = {
    .name = "embed",
    .scope = EMBED,
    .operands = "",
    .summary = "Turn texts into embeddings, or rerank them",
    .details =
        "Each line is a text, and gets one row of the result, which does not depend on the other lines. "
        "With a reranker, give --query, or start each line with its query and a tab.",
    .example = "weft embed -hf sentence-transformers/all-MiniLM-L6-v2 -f texts.txt -o vectors.npy",
    .run = run,
};
