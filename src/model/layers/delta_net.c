#include "model/layers/delta_net.h"

#include "model/loading/loader.h"

#include <math.h>
#include <string.h>

// Four times any real model's. The state grows as its square, and the weights only in proportion.
enum { LARGEST_HEAD = 1 << 9 };

static size_t padded_value_size(const wf_delta_net *d) { return wf_round_up(d->value_size, WF_PANEL_ROWS); }
static size_t head_floats(const wf_delta_net *d) { return d->key_size * padded_value_size(d); }

// Loading

static void load_shape(wf_loader *ld, wf_delta_net *d) {
    d->n_heads = wf_load_size(ld, "ssm.time_step_rank", WF_REQUIRED);
    d->n_key_heads = wf_load_size(ld, "ssm.group_count", WF_REQUIRED);
    d->key_size = wf_load_size(ld, "ssm.state_size", WF_REQUIRED);
    const size_t n_values = wf_load_size(ld, "ssm.inner_size", WF_REQUIRED);
    d->value_size = n_values / d->n_heads;
    if (d->n_heads % d->n_key_heads != 0)
        wf_load_fail(ld, WEFT_BAD_MODEL,
                     "the %zu heads (ssm.time_step_rank) cannot share %zu key heads (ssm.group_count)",
                     d->n_heads, d->n_key_heads);
    if (n_values % d->n_heads != 0)
        wf_load_fail(ld, WEFT_BAD_MODEL,
                     "the %zu heads (ssm.time_step_rank) cannot share %zu values (ssm.inner_size)",
                     d->n_heads, n_values);
    if (wf_max(d->key_size, d->value_size) > LARGEST_HEAD)
        wf_load_fail(ld, WEFT_UNSUPPORTED,
                     "a head's keys (ssm.state_size) or values (ssm.inner_size) are over %d long",
                     LARGEST_HEAD);
}

// Two projections, which newer files join in one matrix.
static void load_pair(wf_loader *ld, wf_delta_net *d, const char *joined, const char *first, size_t n_first,
                      const char *second, size_t n_second) {
    const size_t width = ld->net->shape.width;
    if (wf_load_has(ld, joined)) {
        d->parts[d->n_parts++] = wf_load_matrix(ld, joined, n_first + n_second, width);
    } else {
        d->parts[d->n_parts++] = wf_load_matrix(ld, first, n_first, width);
        d->parts[d->n_parts++] = wf_load_matrix(ld, second, n_second, width);
    }
    d->input_width += n_first + n_second;
}

// x * length / sqrt(the sum of its squares + 1e-6), as an RMS norm
static wf_norm length_norm(wf_loader *ld, size_t n, double length) {
    return (wf_norm){.kind = WF_RMS_NORM,
                     .gain = wf_load_constant(ld, (float)(length / sqrt((double)n)), n),
                     .eps = (float)(1e-6 / (double)n)};
}

wf_delta_net wf_load_delta_net(wf_loader *ld) {
    wf_needs *needs = &ld->net->needs;
    wf_delta_net d = {.layer = ld->layer};
    load_shape(ld, &d);
    const size_t n_values = d.n_heads * d.value_size, n_channels = 2 * d.n_key_heads * d.key_size + n_values;
    load_pair(ld, &d, "attn_qkv_gate", "attn_qkv", n_channels, "attn_gate", n_values);
    load_pair(ld, &d, "ssm_beta_alpha", "ssm_beta", d.n_heads, "ssm_alpha", d.n_heads);
    d.convolution = wf_load_convolution(ld, "ssm_conv1d", "ssm.conv_kernel", n_channels);
    d.step_biases = wf_load_floats(ld, "ssm_dt", "bias", 1, d.n_heads);
    d.log_decays = wf_load_floats(ld, "ssm_a", NULL, 1, d.n_heads);
    d.ones = wf_load_constant(ld, 1, wf_max(WF_CHUNK, wf_max(d.key_size, d.value_size)));
    d.query_norm = length_norm(ld, d.key_size, 1 / sqrt((double)d.key_size));
    d.key_norm = length_norm(ld, d.key_size, 1);
    d.output_norm = wf_load_rms_norm_of(ld, "ssm_norm", d.value_size);
    d.output = wf_load_matrix(ld, "ssm_out", ld->net->shape.width, n_values);
    d.state_offset = wf_load_state(ld, d.n_heads * head_floats(&d));
    d.record_offset = wf_load_record(ld, 2 * d.n_heads);
    wf_raise(&needs->qkv, d.input_width);
    wf_raise(&needs->hidden, n_channels);
    wf_raise(&needs->attended, n_values);
    wf_raise(&needs->delta_scratch,
             WF_CHUNK * (padded_value_size(&d) + 2 * d.key_size) + WF_PANEL_ROWS * d.key_size);
    return d;
}

// The recurrence

enum { ROWS_AHEAD = 2 }; // of the one in use, that are fetched

typedef struct {
    const wf_pass *pass;
    const wf_delta_net *net;
    size_t part_columns,
        n_parts; // of a head's state, which threads share if there are more of them than heads
} recurring;

// One head's inputs for the rows of one chunk. The outputs take the place of the values.
typedef struct {
    float *values, *queries, *keys;
    float *panel; // for a copy of one
    float decays[WF_CHUNK], rates[WF_CHUNK];
} head_inputs;

// A head's parts of one row.
typedef struct {
    const float *query, *key, *value; // convolved
    const float *gate, *rate, *step;
} head_row;

static head_row parts_of(const wf_delta_net *d, size_t head, const float *convolved, const float *rates) {
    const size_t n_keys = d->n_key_heads * d->key_size;
    const float *query = convolved + head % d->n_key_heads * d->key_size;
    return (head_row){.query = query,
                      .key = query + n_keys,
                      .value = convolved + 2 * n_keys + head * d->value_size,
                      .rate = rates + head,
                      .step = rates + d->n_heads + head};
}

static head_row find_row(const recurring *job, size_t head, size_t row) {
    const wf_delta_net *d = job->net;
    const size_t n_channels = d->convolution.n_channels;
    const float *gates = job->pass->qkv + row * d->input_width + n_channels;
    head_row parts =
        parts_of(d, head, job->pass->hidden + row * n_channels, gates + d->n_heads * d->value_size);
    parts.gate = gates + head * d->value_size;
    return parts;
}

static float *recorded_rates(const wf_delta_net *d, const wf_page *record) {
    return (float *)record->memory + d->record_offset;
}

static WF_INLINE void fetch(const float *x, size_t n) {
    for (size_t i = 0; i < n; i += 64 / sizeof *x) __builtin_prefetch(x + i, 0, 2);
}

// The parts are too short, and rows too far apart, for the CPU to see them coming.
static WF_INLINE void fetch_row(const wf_delta_net *d, head_row row) {
    fetch(row.query, d->key_size);
    fetch(row.key, d->key_size);
    fetch(row.value, d->value_size);
    fetch(row.gate, d->value_size);
    fetch(row.rate, 1);
    fetch(row.step, 1);
}

static void gather(head_inputs *in, size_t token, const recurring *job, size_t head, head_row row) {
    const wf_vector_ops *ops = job->pass->ops;
    const wf_delta_net *d = job->net;
    const size_t n_padded = padded_value_size(d);
    float *query = in->queries + token * d->key_size, *key = in->keys + token * d->key_size;
    float *value = in->values + token * n_padded;
    ops->swiglu.run(query, row.query, d->ones, d->key_size);
    ops->swiglu.run(key, row.key, d->ones, d->key_size);
    ops->swiglu.run(value, row.value, d->ones, d->value_size);
    memset(value + d->value_size, 0, (n_padded - d->value_size) * sizeof *value);
    wf_norm_row(ops, query, query, &d->query_norm, d->key_size);
    wf_norm_row(ops, key, key, &d->key_norm, d->key_size);
    in->rates[token] = *row.rate;
    in->decays[token] = *row.step + d->step_biases[head];
}

typedef struct {
    size_t head, first_column, end_column;
} head_part;

static float *output_of(const recurring *job, size_t head, size_t row) {
    return job->pass->attended + (row * job->net->n_heads + head) * job->net->value_size;
}

static void gate_answer(const recurring *job, size_t head, size_t row, float *answer) {
    const wf_vector_ops *ops = job->pass->ops;
    const wf_delta_net *d = job->net;
    wf_norm_row(ops, answer, answer, &d->output_norm, d->value_size);
    ops->swiglu.run(output_of(job, head, row), find_row(job, head, row).gate, answer, d->value_size);
}

// The records that the first row brings come before it. They are of its own span, and so fit too.
static size_t gather_chunk(const recurring *job, head_inputs *in, size_t head, wf_row_run rows) {
    const wf_pass *p = job->pass;
    const wf_delta_net *d = job->net;
    const wf_records replayed = p->rows[rows.first].replayed;
    size_t n = 0;
    for (const wf_page *record = replayed.first; n < replayed.count; record = record->next) {
        const float *convolved = wf_recorded_input(&d->convolution, record) + d->convolution.n_channels;
        gather(in, n++, job, head, parts_of(d, head, convolved, recorded_rates(d, record)));
    }
    for (size_t r = rows.first; r < rows.end; r++) {
        if (r + ROWS_AHEAD < rows.end) fetch_row(d, find_row(job, head, r + ROWS_AHEAD));
        gather(in, n++, job, head, find_row(job, head, r));
    }
    p->ops->sigmoid_gate.run(in->rates, in->rates, d->ones, n);
    p->ops->decay.run(in->decays, in->decays, n, d->log_decays[head]);
    return n;
}

// Takes the panel of a state that starts at `column` through some of the tokens.
static void apply_rule(const recurring *job, head_inputs *in, float *panel, size_t column, size_t first,
                       size_t end) {
    const size_t key_size = job->net->key_size, n_padded = padded_value_size(job->net);
    wf_delta_steps steps = {.values = in->values + first * n_padded + column,
                            .queries = in->queries + first * key_size,
                            .keys = in->keys + first * key_size,
                            .decays = in->decays + first,
                            .rates = in->rates + first,
                            .n_tokens = end - first,
                            .key_size = key_size,
                            .value_stride = n_padded};
    steps.state = panel;
    job->pass->ops->delta_rule.run(&steps);
}

// Each panel of the state takes all the tokens in turn, and so stays in L1. Drafts go on from a copy of it.
static void run_chunk(const recurring *job, head_inputs *in, float *state, head_part part, wf_row_run rows) {
    const wf_pass *p = job->pass;
    const wf_delta_net *d = job->net;
    const size_t n_padded = padded_value_size(d), head = part.head,
                 n_tokens = gather_chunk(job, in, head, rows);
    const size_t panel_bytes = WF_PANEL_ROWS * d->key_size * sizeof *state;
    size_t n_drafts = 0;
    while (p->rows[rows.end - 1 - n_drafts].record) n_drafts++;
    float *checkpoint = wf_row_checkpoint(&p->rows[rows.end - 1]);
    for (size_t column = part.first_column; column < part.end_column; column += WF_PANEL_ROWS) {
        const size_t offset = d->state_offset + head * head_floats(d) + column * d->key_size;
        float *panel = state + offset;
        apply_rule(job, in, panel, column, 0, n_tokens - n_drafts);
        if (n_drafts) {
            panel = memcpy(in->panel, panel, panel_bytes);
            apply_rule(job, in, panel, column, n_tokens - n_drafts, n_tokens);
        }
        if (checkpoint) memcpy(checkpoint + offset, panel, panel_bytes);
    }
    for (size_t r = rows.first; r < rows.end; r++) {
        float *answer = in->values + (n_tokens - (rows.end - r)) * n_padded;
        if (job->n_parts == 1)
            gate_answer(job, head, r, answer);
        else
            memcpy(output_of(job, head, r) + part.first_column, answer + part.first_column,
                   (wf_min(part.end_column, d->value_size) - part.first_column) * sizeof *answer);
    }
}

// The norm needs a whole head, so parts leave it to this job.
static void gate_item(void *context, size_t row, size_t thread) {
    (void)thread;
    const recurring *job = context;
    for (size_t head = 0; head < job->net->n_heads; head++)
        gate_answer(job, head, row, output_of(job, head, row));
}

static void recur_item(void *context, size_t item, size_t thread) {
    const recurring *job = context;
    const wf_pass *p = job->pass;
    const wf_delta_net *d = job->net;
    const wf_row_run run = p->sequences[item / job->n_parts / d->n_heads];
    const size_t first_column = item % job->n_parts * job->part_columns;
    const head_part part = {item / job->n_parts % d->n_heads, first_column,
                            wf_min(first_column + job->part_columns, padded_value_size(d))};
    head_inputs in;
    in.values = p->scratch[thread].delta;
    in.queries = in.values + WF_CHUNK * padded_value_size(d);
    in.keys = in.queries + WF_CHUNK * d->key_size;
    in.panel = in.keys + WF_CHUNK * d->key_size;
    for (size_t first = run.first, end; first < run.end; first = end) {
        end = wf_min(run.end, first + WF_CHUNK - p->rows[first].position % WF_CHUNK);
        run_chunk(job, &in, (float *)p->rows[run.first].state->memory, part, (wf_row_run){first, end});
    }
}

void wf_delta_net_add(wf_pass *p, wf_input in, const void *delta_net) {
    const wf_delta_net *d = delta_net;
    wf_project_parts(p, "delta_input", p->qkv, in, d->parts, d->n_parts);
    wf_convolve(p, p->hidden, (wf_convolution_input){.x = p->qkv, .stride = d->input_width}, &d->convolution);
    for (size_t r = 0; r < p->n_rows; r++)
        if (p->rows[r].record)
            memcpy(recorded_rates(d, p->rows[r].record), p->qkv + (r + 1) * d->input_width - 2 * d->n_heads,
                   2 * d->n_heads * sizeof(float));
    const size_t n_heads = p->n_sequences * d->n_heads, n_panels = padded_value_size(d) / WF_PANEL_ROWS;
    const size_t part_panels =
        wf_div_up(n_panels, wf_div_up(wf_pool_working_threads(p->pool), wf_max(n_heads, 1)));
    recurring job = {p, d, part_panels * WF_PANEL_ROWS, wf_div_up(n_panels, part_panels)};
    const double n_touched = (double)(p->n_rows * d->n_heads * head_floats(d));
    wf_profile_entry op = {.op = "delta_rule", .kernel = p->ops->delta_rule.name};
    if (p->n_rows == p->n_sequences)
        op.bytes = 2 * sizeof(float) * n_touched;
    else
        op.macs = 4 * n_touched;
    wf_pass_run(p, recur_item, &job, n_heads * job.n_parts, &op);
    if (job.n_parts > 1)
        wf_pass_run(p, gate_item, &job, p->n_rows,
                    &(wf_profile_entry){.op = "delta_gate", .kernel = p->ops->swiglu.name});
    wf_pass_stored(p, d->layer, p->attended, d->n_heads * d->value_size);
    wf_project_add(p, "delta_output", p->x, wf_plain(p, p->attended), d->output);
}
