#include "model/layers/layer_inputs.h"

#include "model/gather.h"
#include "model/loading/loader.h"

#include <math.h>

enum { PADDING_TOKEN = 0 }; // stands for a position that was given as an embedding

const wf_layer_inputs *wf_load_layer_inputs(wf_loader *ld) {
    wf_network *net = ld->net;
    const size_t size = wf_load_size(ld, "embedding_length_per_layer_input", 0),
                 total = size * net->shape.n_layers;
    wf_layer_inputs *inputs = size ? wf_load_memory(ld, 1, sizeof *inputs) : NULL;
    if (!inputs) return NULL;
    inputs->size = size;
    inputs->table = wf_load_table(ld, "per_layer_token_embd", net->shape.n_vocab, total);
    inputs->projection = wf_load_matrix(ld, "per_layer_model_proj", total, net->shape.width);
    inputs->norm = wf_load_rms_norm_of(ld, "per_layer_proj_norm", size);
    net->needs.layer_inputs = total;
    wf_raise(&net->needs.hidden, size);
    return inputs;
}

wf_layer_input wf_load_layer_input(wf_loader *ld, const wf_layer_inputs *inputs) {
    wf_layer_input input = {.offset = ld->layer * inputs->size};
    input.gate = wf_load_matrix(ld, "inp_gate", inputs->size, ld->net->shape.width);
    input.projection = wf_load_matrix(ld, "proj", ld->net->shape.width, inputs->size);
    input.norm = wf_load_rms_norm(ld, "post_norm");
    return input;
}

typedef struct {
    const wf_pass *pass;
    const wf_layer_inputs *inputs;
    const wf_layer_input *input;
} input_job;

static void mix_row(void *context, size_t row, size_t thread) {
    const input_job *job = context;
    const wf_pass *p = job->pass;
    const wf_vector_ops *ops = p->ops;
    const size_t size = job->inputs->size, total = p->net->needs.layer_inputs;
    const weft_token token = p->rows[row].token == WF_EMBEDDED ? PADDING_TOKEN : p->rows[row].token;
    if (!wf_looks_up(p, job->inputs->table, token)) return;
    float *out = p->layer_inputs + row * total, *looked_up = p->scratch[thread].row;
    ops->scale.run(out, out, total, 1 / sqrtf((float)p->net->shape.width));
    for (size_t at = 0; at < total; at += size)
        wf_norm_row(ops, out + at, out + at, &job->inputs->norm, size);
    wf_matrix_row(looked_up, job->inputs->table, (size_t)token, looked_up + total);
    ops->scale.run(looked_up, looked_up, total, sqrtf((float)size));
    wf_add_row(ops, out, looked_up, total);
    ops->scale.run(out, out, total, sqrtf(0.5f));
}

void wf_embed_layer_inputs(wf_pass *p, const wf_layer_inputs *inputs) {
    wf_project(p, "layer_inputs", p->layer_inputs, wf_plain(p, p->x), inputs->projection);
    const double bytes = (double)(3 * p->n_rows * p->net->needs.layer_inputs * sizeof(float));
    wf_pass_run(p, mix_row, &(input_job){.pass = p, .inputs = inputs}, p->n_rows,
                &(wf_profile_entry){.op = "layer_embed", .kernel = p->ops->rms_norm.name, .bytes = bytes});
    wf_gather_looked_up(p, inputs->table, p->layer_inputs);
}

static void gate_row(void *context, size_t row, size_t thread) {
    (void)thread;
    const input_job *job = context;
    const wf_pass *p = job->pass;
    const size_t size = job->input->gate->n_rows;
    const float *input =
        p->layer_inputs + p->rows[row].index * p->net->needs.layer_inputs + job->input->offset;
    p->ops->multiply.run(p->hidden + row * size, p->hidden + row * size, input, size);
}

void wf_add_layer_input(wf_pass *p, const wf_layer_input *input) {
    wf_project_gated(p, "layer_gate", p->hidden, wf_plain(p, p->x), NULL, input->gate, WF_GELU_TANH);
    const double bytes = (double)(3 * p->n_rows * input->gate->n_rows * sizeof(float));
    wf_pass_run(p, gate_row, &(input_job){.pass = p, .input = input}, p->n_rows,
                &(wf_profile_entry){.op = "layer_input", .kernel = p->ops->multiply.name, .bytes = bytes});
    wf_project(p, "layer_output", p->branch, wf_plain(p, p->hidden), input->projection);
    wf_normalize_add(p, p->x, p->branch, &input->norm);
}
