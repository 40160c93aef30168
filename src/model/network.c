#include "model/network.h"

#include "base/memory.h"
#include "base/size.h"
#include "model/arch/architectures.h"
#include "model/layers/pooling.h"
#include "model/layers/rope.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ADDRESS(name) &wf_##name,
static const wf_architecture *const ARCHITECTURES[] = {WF_ARCHITECTURES(ADDRESS)};

static weft_status find_architecture(wf_network *net, const wf_source *source, weft_error *err) {
    const char *name;
    WF_TRY(wf_metadata_text(wf_source_metadata(source), "general.architecture", &name, err));
    char known[WF_COUNT(ARCHITECTURES) * 24] = "";
    for (size_t i = 0, at = 0; i < WF_COUNT(ARCHITECTURES); i++) {
        net->architecture = ARCHITECTURES[i];
        if (strcmp(ARCHITECTURES[i]->name, name) == 0) return WEFT_OK;
        at += (size_t)snprintf(known + at, sizeof known - at, "%s%s", i ? ", " : "", ARCHITECTURES[i]->name);
    }
    return wf_fail(err, WEFT_UNSUPPORTED, "the architecture '%s' is not supported; weft runs: %s", name,
                   known);
}

static int compare_addresses(const void *a, const void *b) {
    const uintptr_t x = (uintptr_t) * (const wf_tensor *const *)a,
                    y = (uintptr_t) * (const wf_tensor *const *)b;
    return (x > y) - (x < y);
}

// A tensor that we would ignore stands for a step that we would leave out.
static void refuse_unused(wf_loader *ld) {
    if (ld->status != WEFT_OK || ld->n_used == wf_source_tensor_count(ld->source)) return;
    qsort(ld->used, ld->n_used, sizeof(const wf_tensor *), compare_addresses);
    for (size_t i = 0; ld->status == WEFT_OK; i++) {
        const wf_tensor *t = wf_source_tensor(ld->source, i);
        if (!bsearch(&t, ld->used, ld->n_used, sizeof(const wf_tensor *), compare_addresses))
            wf_load_fail(ld, WEFT_UNSUPPORTED,
                         "tensor '%s' is no part of the %s architecture as weft knows it", t->name,
                         ld->net->architecture->name);
    }
}

weft_status wf_network_load(wf_network *net, const wf_source *source, const weft_model_options *options,
                            weft_error *err) {
    const size_t n_tensors = wf_source_tensor_count(source);
    if (n_tensors == 0)
        return wf_fail(err, WEFT_BAD_MODEL,
                       "it holds no tensors; a vocabulary alone can tokenise, but not run");
    WF_TRY(wf_rope_check_options(options, err));
    WF_TRY(wf_refuse_foreign_keys(wf_source_metadata(source), err));
    WF_TRY(find_architecture(net, source, err));
    wf_loader ld = {.net = net, .source = source, .options = options, .layer = WF_NO_LAYER, .err = err};
    ld.used = wf_load_memory(&ld, n_tensors, sizeof(const wf_tensor *));
    net->architecture->load(&ld);
    wf_load_rope_end(&ld);
    wf_load_pooling(&ld);
    wf_load_refuse_unread(&ld);
    refuse_unused(&ld);
    return ld.status;
}

bool wf_network_lock(const wf_network *net) {
    for (const wf_matrix *m = net->matrices; m; m = m->next)
        if (!m->slices && m->first_row == 0 && !wf_tensor_lock(m->tensor)) return false;
    for (const wf_allocation *b = net->packed; b < net->packed + WF_MAX_NODES; b++)
        if (!wf_pages_lock(b->memory, b->n_bytes)) return false;
    return true;
}

void wf_network_free(wf_network *net) {
    for (wf_allocation *b = net->packed; b < net->packed + WF_MAX_NODES; b++)
        wf_pages_free(b->memory, b->n_bytes);
    free(net->slices);
    wf_nodes_free(&net->nodes);
    wf_load_free(net);
}
