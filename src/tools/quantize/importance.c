#include "tools/quantize/importance.h"

#include "tools/quantize/imatrix_file.h"

#include <stdlib.h>

static const float *find(size_t *n, const wf_importance *importance, const wf_tensor *t) {
    const float *values;
    return wf_metadata_floats(importance->columns, t->name, &values, n, NULL) == WEFT_OK ? values : NULL;
}

const float *wf_importance_of(const wf_importance *importance, const wf_tensor *t) {
    size_t n;
    return find(&n, importance, t);
}

static weft_status read_measured(wf_importance *out, const wf_source *source, const char *path,
                                 weft_error *err) {
    WF_TRY(wf_imatrix_read(out->columns, path, err));
    for (size_t i = 0; i < wf_source_tensor_count(source); i++) {
        const wf_tensor *t = wf_source_tensor(source, i);
        size_t n;
        if (!find(&n, out, t)) continue;
        const size_t n_expected = wf_stacked_experts(t) * t->n_cols;
        if (n != n_expected)
            return wf_fail(
                err, WEFT_BAD_MODEL,
                "%s: it has %zu values for tensor '%s', which needs %zu; it was made for another model", path,
                n, t->name, n_expected);
        out->n_measured++;
    }
    if (out->n_measured) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_MODEL,
                   "%s: it names none of the model's tensors; it was made for another model", path);
}

// Adds the squares of a vector of `n` values, if the model has a sound one.
static bool add_squares(float *sums, float *scratch, const wf_tensor *vector, size_t n) {
    if (!vector || vector->n_cols != n || vector->n_rows != 1) return false;
    wf_decode(scratch, wf_tensor_rows(vector, 0, 1, scratch + n), vector->type, n);
    if (!wf_type_holds(WF_F16, scratch, n)) return false;
    for (size_t i = 0; i < n; i++) sums[i] += scratch[i] * scratch[i];
    return true;
}

// The output matrix meets a normalised vector times the last norm's gain, plus its bias. A few of those can
// dwarf the rest, and then they decide the error of the logits. Adding the mean keeps every column in play.
static weft_status estimate_output(wf_importance *out, const wf_source *source, weft_error *err) {
    const wf_tensor *t = wf_source_find(source, "output.weight");
    if (!t) t = wf_source_find(source, "token_embd.weight");
    if (!t || t->n_rows != t->dims[1] || wf_importance_of(out, t)) return WEFT_OK;
    const size_t n = t->n_cols;
    float *sums = calloc(n, 3 * sizeof *sums);
    if (!sums) return wf_fail_memory(err, "weighing columns");
    weft_status status = WEFT_OK;
    if (add_squares(sums, sums + n, wf_source_find(source, "output_norm.weight"), n)) {
        add_squares(sums, sums + n, wf_source_find(source, "output_norm.bias"), n);
        float mean = 0;
        for (size_t i = 0; i < n; i++) mean += sums[i] / (float)n;
        for (size_t i = 0; i < n; i++) sums[i] += mean;
        status = wf_metadata_set_floats(out->columns, t->name, sums, n, err);
    }
    free(sums);
    return status;
}

weft_status wf_importance_init(wf_importance *out, const wf_source *source, const char *imatrix_path,
                               weft_error *err) {
    out->columns = wf_metadata_new();
    if (!out->columns) return wf_fail_memory(err, "weighing columns");
    if (imatrix_path) WF_TRY(read_measured(out, source, imatrix_path, err));
    return estimate_output(out, source, err);
}
