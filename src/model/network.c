#include "model/network.h"

#include "base/memory.h"
#include "base/size.h"
#include "model/arch/architectures.h"
#include "model/draft_head.h"
#include "model/layers/pooling.h"
#include "model/layers/rope.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ADDRESS(name) &wf_##name,
static const wf_architecture *const ARCHITECTURES[] = {WF_ARCHITECTURES(ADDRESS)};
static const wf_architecture *const DRAFT_HEADS[] = {WF_DRAFT_HEADS(ADDRESS)};

static const wf_architecture *find_draft_head(const wf_source *source) {
    const char *name;
    if (wf_metadata_text(wf_source_metadata(source), "general.architecture", &name, NULL) != WEFT_OK)
        return NULL;
    for (size_t i = 0; i < WF_COUNT(DRAFT_HEADS); i++)
        if (strcmp(DRAFT_HEADS[i]->name, name) == 0) return DRAFT_HEADS[i];
    return NULL;
}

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

// An MTP head goes by its model's architecture, and its side file has that model's last layers alone.
bool wf_is_draft_head(const wf_source *source) {
    if (!find_draft_head(source)) return false;
    if (find_architecture(&(wf_network){0}, source, NULL) != WEFT_OK) return true;
    bool has_mtp = false;
    for (size_t i = 0; i < wf_source_tensor_count(source); i++) {
        const char *name = wf_source_tensor(source, i)->name;
        if (strncmp(name, "blk.0.", strlen("blk.0.")) == 0) return false;
        has_mtp |= strstr(name, ".nextn.") != NULL;
    }
    return has_mtp;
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

static wf_loader start_loader(wf_network *net, const wf_source *source, const weft_model_options *options,
                              weft_error *err) {
    wf_loader ld = {.net = net, .source = source, .options = options, .layer = WF_NO_LAYER, .err = err};
    ld.used = wf_load_memory(&ld, wf_source_tensor_count(source), sizeof(const wf_tensor *));
    return ld;
}

static void load_draft_head(wf_loader *ld) {
    wf_network *net = ld->net;
    const wf_network *target = net->drafting.target;
    net->architecture = find_draft_head(ld->source);
    net->token_embd = target->token_embd;
    net->embedding_scale = target->embedding_scale;
    net->output = target->output;
    net->needs.whole = target->needs.whole; // its keys and values come after the model's
    net->architecture->load(ld);
    wf_load_head_end(ld);
}

weft_status wf_network_load_own_head(wf_network *net, const wf_source *source,
                                     const weft_model_options *options, weft_error *err) {
    if (net->drafting.target || net->team || !net->output || !find_draft_head(source)) return WEFT_OK;
    wf_network *head = malloc(sizeof *head);
    if (!head) return wf_fail_memory(err, "loading the model");
    *head = (wf_network){
        .kernels = net->kernels, .drafting.target = net, .matrices = net->matrices, .nodes = net->nodes};
    wf_loader ld = start_loader(head, source, options, NULL);
    load_draft_head(&ld);
    if (ld.status == WEFT_OK) {
        net->draft_head = head;
        net->matrices = head->matrices;
        return WEFT_OK;
    }
    wf_load_free(head);
    free(head);
    return ld.status == WEFT_NO_MEMORY ? wf_fail_memory(err, "loading the model") : WEFT_OK;
}

static weft_status check_target(const wf_network *target, weft_error *err) {
    if (!target)
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "this is a draft head, which cannot run alone; give it as its model's draft model");
    if (!target->output || target->drafting.target)
        return wf_fail(err, WEFT_UNSUPPORTED, "the model does not predict text, so nothing can be drafted");
    if (target->team) return wf_fail(err, WEFT_UNSUPPORTED, "a draft head cannot run with several ranks");
    return WEFT_OK;
}

weft_status wf_network_load(wf_network *net, const wf_source *source, const weft_model_options *options,
                            weft_error *err) {
    if (wf_source_tensor_count(source) == 0)
        return wf_fail(err, WEFT_BAD_MODEL,
                       "it holds no tensors; a vocabulary alone can tokenise, but not run");
    WF_TRY(wf_rope_check_options(options, err));
    WF_TRY(wf_refuse_foreign_keys(wf_source_metadata(source), err));
    const bool is_head = wf_is_draft_head(source);
    WF_TRY(is_head ? check_target(net->drafting.target, err) : find_architecture(net, source, err));
    wf_loader ld = start_loader(net, source, options, err);
    if (is_head) {
        load_draft_head(&ld);
    } else {
        net->architecture->load(&ld);
        wf_load_rope_end(&ld);
        wf_load_pooling(&ld);
    }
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
    wf_pages_free(net->inherited.memory, net->inherited.n_bytes);
    free(net->slices);
    wf_nodes_free(&net->nodes);
    if (net->draft_head) wf_load_free(net->draft_head);
    free(net->draft_head);
    wf_load_free(net);
}
