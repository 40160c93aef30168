#include "cli/commands/embed/output.h"

#include "format/file.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define NPY_HEADER "{'descr': '<f4', 'fortran_order': False, 'shape': ("
#define LIST_START "{\"object\": \"list\", \"data\": ["
#define RANKING_START "{\"object\": \"list\", \"results\": ["

enum { NPY_BEFORE_HEADER = 10 };

static void put_bytes(wf_output *file, const void *bytes, size_t n_bytes) {
    if (file)
        wf_output_write(file, bytes, n_bytes);
    else
        fwrite(bytes, 1, n_bytes, stdout);
}

static void put(wf_output *file, const char *format, ...) WF_PRINTF(2);
static void put(wf_output *file, const char *format, ...) {
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    const int n = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    put_bytes(file, text, (size_t)n);
}

static const float *row_of(const embed_table *t, size_t row) { return t->values + row * t->width; }

// Nine digits give back the same float.
static void put_row(wf_output *file, const embed_table *t, size_t row, const char *separator) {
    for (size_t i = 0; i < t->width; i++) put(file, "%s%.9g", i ? separator : "", (double)row_of(t, row)[i]);
}

static void write_raw(wf_output *file, const embed_table *t) {
    for (size_t r = 0; r < t->n_rows; r++) {
        put_row(file, t, r, " ");
        put(file, "\n");
    }
}

static void write_array(wf_output *file, const embed_table *t) {
    put(file, "[");
    for (size_t r = 0; r < t->n_rows; r++) {
        put(file, "%s[", r ? ",\n " : "");
        put_row(file, t, r, ",");
        put(file, "]");
    }
    put(file, "]\n");
}

// Version 1.0 of NumPy's format: a signature, the length of a padded header, that header, and the values.
static void write_npy(wf_output *file, const embed_table *t) {
    enum { N_HEADER = 128 - NPY_BEFORE_HEADER };
    put_bytes(file, (uint8_t[NPY_BEFORE_HEADER]){0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, N_HEADER, 0},
              NPY_BEFORE_HEADER);
    char header[N_HEADER];
    snprintf(header, sizeof header, NPY_HEADER "%zu, %zu), }", t->n_rows, t->width);
    put(file, "%-*s\n", N_HEADER - 1, header);
    put_bytes(file, t->values, t->n_rows * t->width * sizeof *t->values);
}

static double cosine(const float *a, const float *b, size_t n) {
    double ab = 0, aa = 0, bb = 0;
    for (size_t i = 0; i < n; i++) {
        ab += (double)a[i] * b[i];
        aa += (double)a[i] * a[i];
        bb += (double)b[i] * b[i];
    }
    return aa > 0 && bb > 0 ? ab / sqrt(aa * bb) : 0;
}

static void put_similarities(wf_output *file, const embed_table *t) {
    put(file, ", \"cosineSimilarity\": [");
    for (size_t a = 0; a < t->n_rows; a++) {
        put(file, "%s\n  [", a ? "," : "");
        for (size_t b = 0; b < t->n_rows; b++)
            put(file, "%s%.6f", b ? "," : "", cosine(row_of(t, a), row_of(t, b), t->width));
        put(file, "]");
    }
    put(file, "\n]");
}

// As OpenAI's API has it.
static void write_list(wf_output *file, const embed_table *t, bool with_similarities) {
    const char *kind = t->are_scores ? "scores" : "embedding";
    put(file, LIST_START);
    for (size_t r = 0; r < t->n_rows; r++) {
        put(file, "%s\n  {\"object\": \"%s\", \"index\": %zu, \"%s\": [", r ? "," : "", kind, r, kind);
        put_row(file, t, r, ",");
        put(file, "]}");
    }
    put(file, "\n]");
    if (with_similarities) put_similarities(file, t);
    put(file, "}\n");
}

typedef struct {
    size_t index;
    float score;
} ranked;

static int best_first(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

// As the rerank APIs have it.
static weft_status write_ranking(wf_output *file, const embed_table *t, weft_error *err) {
    ranked *order = calloc(t->n_rows, sizeof *order);
    if (!order) return wf_fail_memory(err, "sorting the scores");
    for (size_t r = 0; r < t->n_rows; r++) order[r] = (ranked){r, t->values[r]};
    qsort(order, t->n_rows, sizeof *order, best_first);
    put(file, RANKING_START);
    for (size_t r = 0; r < t->n_rows; r++)
        put(file, "%s\n  {\"index\": %zu, \"relevance_score\": %.9g}", r ? "," : "", order[r].index,
            (double)order[r].score);
    put(file, "\n]}\n");
    free(order);
    return WEFT_OK;
}

weft_status write_table(wf_output *file, const embed_table *t, embed_format format, weft_error *err) {
    if (format == EMBED_NPY)
        write_npy(file, t);
    else if (format == EMBED_RAW)
        write_raw(file, t);
    else if (format == EMBED_ARRAY)
        write_array(file, t);
    else if (t->are_scores && t->width == 1)
        return write_ranking(file, t, err);
    else
        write_list(file, t, format == EMBED_JSON_PLUS && !t->are_scores);
    return WEFT_OK;
}

static bool has_at(const char *bytes, size_t n_bytes, size_t offset, const char *text) {
    return wf_file_has((wf_file){.bytes = (const uint8_t *)bytes, .n_bytes = n_bytes}, offset, text);
}

bool starts_like_table(const char *start, size_t n_bytes) {
    if (has_at(start, n_bytes, 0, "\x93NUMPY")) return has_at(start, n_bytes, NPY_BEFORE_HEADER, NPY_HEADER);
    if (has_at(start, n_bytes, 0, LIST_START "\n  {\"object\": ") || has_at(start, n_bytes, 0, RANKING_START))
        return true;
    const bool is_array = has_at(start, n_bytes, 0, "[[");
    // Ids, or figures that a person typed, have neither long fractions nor signed whole numbers.
    bool is_computed = !strchr(start, '.') && (strstr(start, " -") || strstr(start, ",-"));
    for (const char *point = start; (point = strchr(point, '.'));)
        is_computed |= strspn(++point, "0123456789") >= 5;
    return is_computed && strspn(start, is_array ? "0123456789.e+- \n[]," : "0123456789.e+- \n") == n_bytes;
}
