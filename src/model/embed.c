#include "model/layers.h"

static void embed_row(void *context, size_t row, size_t thread) {
    const wf_pass *p = context;
    const wf_network *net = p->net;
    const size_t width = net->shape.width;
    float *x = p->x + row * width, *position = p->scratch[thread].row, *scratch = position + width;
    wf_matrix_row(x, net->token_embd, (size_t)p->rows[row].token, scratch);
    if (!net->position_embd) return;
    wf_matrix_row(position, net->position_embd, p->rows[row].position, scratch);
    p->ops->store_rows.run(&(wf_rows){.out = x, .x = position, .n_tokens = 1, .n = width, .residual = true});
}

void wf_embed(wf_pass *p) {
    const wf_matrix *table = p->net->token_embd;
    const double bytes =
        (double)(p->n_rows * (table->tensor->row_bytes + p->net->shape.width * sizeof(float)));
    wf_pass_run(p, embed_row, p, p->n_rows,
                &(wf_profile_entry){
                    .op = "embed", .kernel = table->panels ? "unpack_row" : "wf_decode", .bytes = bytes});
}
