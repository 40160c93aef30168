#include "tools/measure/kl_file.h"

#include "base/size.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define WRITE_AGAIN "write the base logits again"

static const float LOGIT_SPAN = 16; // logits further below the top are stored as the floor

typedef struct {
    char signature[8];
    int32_t n_context, n_vocab, n_chunks;
} header;

static size_t row_bytes(size_t n_vocab) {
    return sizeof(wf_kl_row) + wf_round_up(n_vocab, 2) * sizeof(uint16_t);
}

wf_kl_row *wf_kl_row_new(size_t n_vocab) { return calloc(1, row_bytes(n_vocab)); }

void wf_kl_write_header(wf_output *out, const wf_chunks *chunks, size_t n_vocab) {
    header h = {.n_context = (int32_t)chunks->n_context, (int32_t)n_vocab, (int32_t)chunks->n_chunks};
    memcpy(h.signature, WF_KL_SIGNATURE, sizeof h.signature);
    wf_output_write(out, &h, sizeof h);
    wf_output_write(out, chunks->tokens, chunks->n_chunks * chunks->n_context * sizeof(weft_token));
}

void wf_kl_write_row(wf_output *out, wf_kl_row *row, const float *logits, double log_sum_exp,
                     size_t n_vocab) {
    float top = logits[0], bottom = logits[0];
    for (size_t i = 1; i < n_vocab; i++) {
        top = logits[i] > top ? logits[i] : top;
        bottom = logits[i] < bottom ? logits[i] : bottom;
    }
    if (bottom < top - LOGIT_SPAN) bottom = top - LOGIT_SPAN;
    const double step = ((double)top - bottom) / UINT16_MAX;
    row->step = (float)step;
    row->floor = (float)(bottom - log_sum_exp);
    for (size_t i = 0; i < n_vocab; i++)
        row->levels[i] = logits[i] > bottom ? (uint16_t)lround(((double)logits[i] - bottom) / step) : 0;
    wf_output_write(out, row, row_bytes(n_vocab));
}

static weft_status read_exactly(void *out, size_t n_bytes, FILE *in, weft_error *err) {
    if (fread(out, 1, n_bytes, in) == n_bytes) return WEFT_OK;
    if (ferror(in)) return wf_fail(err, WEFT_IO, "%s", strerror(errno));
    return wf_fail(err, WEFT_BAD_MODEL, "it was cut short; " WRITE_AGAIN);
}

// Before any allocation, so that a damaged count cannot ask for more memory than the file has bytes.
static weft_status check_size(const wf_chunks *c, FILE *in, size_t n_vocab, weft_error *err) {
    struct stat file;
    if (fstat(fileno(in), &file) != 0 || !S_ISREG(file.st_mode))
        return wf_fail(err, WEFT_IO, "it is not a regular file");
    size_t n_needed;
    if (!wf_checked_mul(&n_needed, wf_scored_per_chunk(c->n_context), row_bytes(n_vocab)) ||
        !wf_checked_add(&n_needed, n_needed, c->n_context * sizeof(weft_token)) ||
        !wf_checked_mul(&n_needed, n_needed, c->n_chunks) ||
        !wf_checked_add(&n_needed, n_needed, sizeof(header)))
        return wf_fail(err, WEFT_BAD_MODEL, "its header is damaged");
    const size_t n_found = (size_t)file.st_size;
    if (n_found == n_needed) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_MODEL, "it %s: it has %zu bytes, and its header calls for %zu; " WRITE_AGAIN,
                   n_found < n_needed ? "was cut short" : "is damaged", n_found, n_needed);
}

weft_status wf_kl_read_header(wf_chunks *out, FILE *in, size_t n_vocab, weft_error *err) {
    header h = {0};
    const weft_status status = read_exactly(&h, sizeof h, in, err);
    if (status != WEFT_IO && memcmp(h.signature, WF_KL_SIGNATURE, sizeof h.signature) != 0)
        return wf_fail(err, WEFT_BAD_MODEL, "it is not a file of base logits for the KL divergence");
    if (status != WEFT_OK) return status;
    if (h.n_context < WF_PERPLEXITY_MIN_CONTEXT || h.n_vocab < 1 || h.n_chunks < 1)
        return wf_fail(err, WEFT_BAD_MODEL, "its header is damaged");
    if ((size_t)h.n_vocab != n_vocab)
        return wf_fail(err, WEFT_BAD_MODEL, "it is for a vocabulary of %d tokens, and this model has %zu",
                       (int)h.n_vocab, n_vocab);
    *out = (wf_chunks){.n_context = (size_t)h.n_context, .n_chunks = (size_t)h.n_chunks};
    WF_TRY(check_size(out, in, n_vocab, err));
    const size_t n_tokens = out->n_chunks * out->n_context;
    out->tokens = malloc(n_tokens * sizeof *out->tokens);
    if (!out->tokens) return wf_fail_memory(err, "for its tokens");
    WF_TRY(read_exactly(out->tokens, n_tokens * sizeof *out->tokens, in, err));
    for (size_t i = 0; i < n_tokens; i++)
        if (out->tokens[i] < 0 || out->tokens[i] >= h.n_vocab)
            return wf_fail(err, WEFT_BAD_MODEL, "it is damaged: token %zu is outside the vocabulary", i);
    return WEFT_OK;
}

weft_status wf_kl_read_row(wf_kl_row *out, FILE *in, size_t n_vocab, weft_error *err) {
    WF_TRY(read_exactly(out, row_bytes(n_vocab), in, err));
    // The likeliest token has a probability from 1 / n_vocab to 1, give or take rounding. NaN fails too.
    const double span = (double)out->step * UINT16_MAX, top = out->floor + span;
    if (span >= 0 && span < LOGIT_SPAN + 1 && top < 0.01 && top > -32) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_MODEL, "it is damaged: a row does not hold probabilities");
}
