#include "model/layers/pooling.h"

#include "base/elementary.h"
#include "format/pooling_keys.h"
#include "model/layers/layers.h"

#include <string.h>

enum { YES, NO, N_ANSWERS }; // the rows of a decoder's classifier

static size_t rows_of(const wf_loader *ld, const char *name) {
    const wf_tensor *t = wf_source_find(ld->source, name);
    return t ? t->n_rows : 0;
}

// llama.cpp's converter leaves out BERT's and Jina's poolers, so either matrix may be the only one.
static void load_encoder_head(wf_loader *ld, wf_head *head) {
    const size_t width = ld->net->shape.width;
    const size_t n_dense = rows_of(ld, "cls.weight"), n_labels = rows_of(ld, "cls.output.weight");
    if (n_dense) head->dense = wf_load_matrix(ld, "cls", n_labels ? width : n_dense, width);
    if (n_labels) head->classifier = wf_load_matrix(ld, "cls.output", n_labels, width);
    head->n_scores = n_labels ? n_labels : n_dense;
    wf_raise(&ld->net->needs.branch, n_dense);
    wf_raise(&ld->net->needs.qkv, n_labels);
    if (wf_load_size(ld, "classifier.pooling_type", WF_POOLING_CLS) != WF_POOLING_CLS)
        wf_load_fail(ld, WEFT_UNSUPPORTED,
                     "only a classifier of the first token is supported (classifier.pooling_type)");
    const char *activation = wf_load_text(ld, "classifier.activation", "tanh");
    if (n_dense && strcmp(activation, "tanh") != 0)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "the activation '%s' (classifier.activation) is not supported",
                     activation);
}

// Such a model is asked whether the document fits the query.
static void load_decoder_head(wf_loader *ld, wf_head *head) {
    head->classifier = wf_load_matrix(ld, "cls.output", N_ANSWERS, ld->net->shape.width);
    head->n_scores = 1;
    wf_raise(&ld->net->needs.qkv, N_ANSWERS);
    if (wf_load_size(ld, "classifier.pooling_type", 0) == WF_POOLING_MEAN)
        wf_load_fail(ld, WEFT_UNSUPPORTED,
                     "only a classifier of the last token is supported (classifier.pooling_type)");
    if (ld->status == WEFT_OK)
        ld->status = wf_metadata_text(wf_source_metadata(ld->source), "tokenizer.chat_template.rerank",
                                      &head->question, ld->err);
}

static void drop_output(wf_network *net) {
    for (wf_matrix *m = net->matrices; m; m = m->next)
        if (m == net->output) m->multiplied = false;
    net->output = NULL;
}

void wf_load_pooling(wf_loader *ld) {
    static const weft_pooling POOLINGS[WF_POOLING_RANK + 1] = {[WF_POOLING_MEAN] = WEFT_POOL_MEAN,
                                                               [WF_POOLING_CLS] = WEFT_POOL_FIRST,
                                                               [WF_POOLING_LAST] = WEFT_POOL_LAST};
    wf_network *net = ld->net;
    wf_head *head = &net->head;
    const size_t stated = wf_load_size(ld, WF_POOLING_KEY, 0);
    if (stated > WF_POOLING_RANK)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "the pooling %zu (" WF_POOLING_KEY ") is not supported", stated);
    if (stated > WF_POOLING_RANK || (!net->is_encoder && stated == WF_POOLING_NONE)) return;
    head->pooling = POOLINGS[stated];
    if (net->is_encoder)
        load_encoder_head(ld, head);
    else if (stated == WF_POOLING_RANK)
        load_decoder_head(ld, head);
    if (stated == WF_POOLING_RANK && !head->n_scores)
        wf_load_fail(ld, WEFT_BAD_MODEL, "tensor 'cls.output.weight' is missing, which a reranker needs");
    if (!head->pooling && !head->n_scores) head->pooling = WEFT_POOL_MEAN; // as sentence-transformers assumes
    const size_t n_trained = wf_load_size(ld, WF_TEXT_LENGTH_KEY, (int64_t)net->shape.n_context);
    net->shape.n_context = wf_min(net->shape.n_context, n_trained);
    drop_output(net);
}

const float *wf_read_embeddings(wf_pass *p) {
    if (p->net->output_norm.kind != WF_NO_NORM) wf_normalize(p, p->x, p->x, &p->net->output_norm);
    return p->x;
}

const float *wf_read_scores(wf_pass *p) {
    const wf_head *head = &p->net->head;
    const float *rows = wf_read_embeddings(p);
    if (head->dense) {
        wf_project(p, "cls", p->branch, wf_plain(p, rows), head->dense);
        p->ops->soft_cap.run(p->branch, p->branch, p->n_rows * head->dense->n_rows, 1); // tanh
        rows = p->branch;
    }
    if (!head->classifier) return rows;
    float *scores = p->qkv;
    wf_project(p, "cls_output", scores, wf_plain(p, rows), head->classifier);
    for (size_t i = 0; head->question && i < p->n_rows; i++) {
        const float *logits = scores + i * N_ANSWERS;
        scores[i] = (float)(1 / (1 + wf_exp((double)logits[NO] - logits[YES])));
    }
    return scores;
}
