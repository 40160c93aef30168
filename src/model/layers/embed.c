#include "model/gather.h"
#include "model/layers/layers.h"

#include <string.h>

void wf_embed_row(float *x, const wf_pass *p, const wf_row *row, size_t thread) {
    const wf_network *net = p->net;
    const size_t width = net->token_embd->tensor->n_cols;
    if (row->token != WF_EMBEDDED) {
        wf_matrix_row(x, net->token_embd, (size_t)row->token, p->scratch[thread].row);
        if (net->embedding_scale != 0) p->ops->scale.run(x, x, width, net->embedding_scale);
    } else if (p->cache->embeddings.page_bytes == WF_CHUNK * width * sizeof *x) {
        const float *given = (const float *)row->spans[row->position / WF_CHUNK].embeddings->memory;
        memcpy(x, given + row->position % WF_CHUNK * width, width * sizeof *x);
    } else { // in a draft head whose embedding is not as wide as the model's
        memset(x, 0, width * sizeof *x);
    }
}

static void embed_row(void *context, size_t r, size_t thread) {
    const wf_pass *p = context;
    const wf_network *net = p->net;
    const wf_row *row = &p->rows[r];
    if (!wf_looks_up(p, net->token_embd, row->token)) return;
    const size_t width = net->shape.width;
    float *x = p->x + r * width, *position = p->scratch[thread].row, *scratch = position + width;
    wf_embed_row(x, p, row, thread);
    if (net->token_types) {
        wf_matrix_row(position, net->token_types, row->is_second && net->token_types->n_rows > 1, scratch);
        wf_add_row(p->ops, x, position, width);
    }
    if (!net->position_embd) return;
    wf_matrix_row(position, net->position_embd, row->position, scratch);
    wf_add_row(p->ops, x, position, width);
}

void wf_embed(wf_pass *p) {
    const wf_matrix *table = p->net->token_embd;
    const double bytes =
        (double)(p->n_rows * (table->tensor->row_bytes + p->net->shape.width * sizeof(float)));
    wf_pass_run(p, embed_row, p, p->n_rows,
                &(wf_profile_entry){
                    .op = "embed", .kernel = table->slices ? "unpack_row" : "wf_decode", .bytes = bytes});
    wf_gather_looked_up(p, table, p->x);
}
