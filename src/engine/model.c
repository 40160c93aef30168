// Models and their text, behind weft.h.
#include "base/clock.h"
#include "base/float_mode.h"
#include "base/size.h"
#include "engine/footprint.h"
#include "engine/inspect.h"
#include "engine/memory_plan.h"
#include "engine/threads.h"
#include "format/tokens.h"
#include "format/watch.h"
#include "kernel/levels.h"

#include <stdlib.h>
#include <string.h>

const char *weft_version(void) { return WEFT_VERSION; }

weft_status wf_check_options_size(size_t size, weft_error *err) {
    if (size > 0 && size % sizeof size == 0 && size <= 4096) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_ARGUMENT, "the options' size field is %zu; set it to their sizeof", size);
}

weft_status wf_read_options(void *out, size_t out_size, const void *options, weft_error *err) {
    memset(out, 0, out_size);
    if (!options) return WEFT_OK;
    size_t size;
    memcpy(&size, options, sizeof size);
    WF_TRY(wf_check_options_size(size, err));
    for (size_t i = out_size; i < size; i++)
        if (((const uint8_t *)options)[i] != 0)
            return wf_fail(err, WEFT_UNSUPPORTED, "an option is set that weft %s does not have",
                           WEFT_VERSION);
    memcpy(out, options, wf_min(size, out_size));
    return WEFT_OK;
}

static weft_status read_suppressed(weft_model *m, weft_error *err) {
    static const char KEY[] = WF_TOKENIZER_KEY("suppress_tokens");
    const wf_metadata *keys = wf_source_metadata(m->source);
    return wf_metadata_has(keys, KEY) ? wf_metadata_ints(keys, KEY, &m->suppressed, &m->n_suppressed, err)
                                      : WEFT_OK;
}

// Seconds of timing, after which no more rounds start.
static const double PRODUCTS_BUDGET = 0.008, STREAMS_BUDGET = 0.006;

// Before the network is loaded, which sizes its buffers for them.
static weft_status choose_products(weft_model *m, weft_error *err) {
    size_t n_weights[WF_TYPE_LIMIT] = {0};
    for (size_t i = 0; i < wf_source_tensor_count(m->source); i++) {
        const wf_tensor *t = wf_source_tensor(m->source, i);
        n_weights[t->type] += t->n_rows * t->n_cols;
    }
    wf_kernels tables[2];
    const wf_rivals rivals = wf_level_rivals(tables, &m->net.kernels);
    const wf_timer timer = {wf_seconds, wf_seconds() + PRODUCTS_BUDGET};
    return wf_tune_products(&m->net.kernels, n_weights, rivals, &timer, err);
}

// A load that shares the CPUs has threads of its own, and the others do not wait longer than this for a
// round of it. So a slow disk stalls no engine.
static const double LONGEST_ROUND = 0.05;

typedef struct {
    const weft_model_options *options;
    wf_tenant tenant;
} loading;

static bool end_round(void *user, uint64_t done, uint64_t total) {
    loading *l = user;
    wf_work_end(&l->tenant);
    const bool goes_on =
        !l->options->progress || l->options->progress(l->options->progress_user, done, total);
    wf_work_begin(&l->tenant, LONGEST_ROUND);
    return goes_on;
}

static weft_status pack(weft_model *m, const weft_model_options *o, const weft_engine_options *planned,
                        weft_error *err) {
    wf_network *net = &m->net;
    wf_pool *pool;
    WF_TRY(wf_pool_new_on(&pool, o->n_threads, &net->nodes, err));
    wf_affinity *affinity = wf_nodes_enter(&net->nodes);
    const wf_admission admission = {wf_admit_weights, &(wf_plan){m, pool, planned}};
    loading l = {o, {.timeshare = o->threads ? &o->threads->timeshare : NULL}};
    wf_work_begin(&l.tenant, LONGEST_ROUND);
    weft_status status = wf_network_pack(net, pool, admission, end_round, &l, err);
    const wf_timer timer = {wf_seconds, wf_seconds() + STREAMS_BUDGET};
    if (status == WEFT_OK) status = wf_network_choose_streams(net, pool, &timer, err);
    wf_work_end(&l.tenant);
    wf_nodes_leave(&net->nodes, affinity);
    wf_pool_free(pool);
    return status;
}

static weft_status read_network(weft_model *m, const weft_model_options *o, weft_error *err) {
    if (!o->tokenizer_only) WF_TRY(choose_products(m, err));
    if (o->draft_for && wf_is_draft_head(m->source)) m->net.drafting.target = &o->draft_for->net;
    if (!o->tokenizer_only) WF_TRY(wf_network_load(&m->net, m->source, o, err));
    WF_TRY(wf_tokenizer_new(&m->tokenizer, wf_source_metadata(m->source), err));
    if (o->tokenizer_only) return WEFT_OK;
    if (!o->no_draft_head && !o->draft_for) WF_TRY(wf_network_load_own_head(&m->net, m->source, o, err));
    if (!m->net.drafting.target && wf_tokenizer_size(m->tokenizer) != m->net.shape.n_vocab)
        return wf_fail(err, WEFT_BAD_MODEL,
                       "the vocabulary has %zu tokens, but tensor 'token_embd.weight' has %zu rows",
                       wf_tokenizer_size(m->tokenizer), m->net.shape.n_vocab);
    return read_suppressed(m, err);
}

static weft_status explain(const weft_model *m, weft_status status, weft_error *err) {
    WF_TRY(wf_source_check(m->source, err)); // which would explain any other failure
    if (status != WEFT_OK && status != WEFT_CANCELLED) wf_error_prefix(err, "%s", m->path);
    return status;
}

static weft_status read_model_options(weft_model_options *o, const weft_model_options *given,
                                      const wf_team *team, weft_error *err) {
    WF_TRY(wf_read_options(o, sizeof *o, given, err));
    if (team && !o->n_threads) o->n_threads = team->n_threads;
    if (o->threads && !o->n_threads) o->n_threads = wf_pool_threads(o->threads->pool);
    return WEFT_OK;
}

static weft_status open_files(weft_model *m, const weft_model_options *options, weft_error *err) {
    weft_model_options o;
    WF_TRY(read_model_options(&o, options, m->net.team, err));
    m->packs = !o.no_repack;
    WF_TRY(wf_kernels_init(&m->net.kernels, o.isa, err));
    // A file's pages are wherever the system read them.
    if (!o.tokenizer_only) WF_TRY(wf_find_nodes(&m->net.nodes, o.numa, m->packs, o.n_threads, err));
    WF_TRY(wf_source_open(&m->source, m->path, err));
    return explain(m, read_network(m, &o, err), err);
}

static weft_status keep_if_ok(weft_model **model, weft_status status) {
    if (status == WEFT_OK) return WEFT_OK;
    weft_model_free(*model);
    *model = NULL;
    return status;
}

static weft_status prepare(weft_model **out, const char *path, const weft_model_options *options,
                           wf_team *team, weft_error *err) {
    *out = NULL;
    if (!path) return wf_fail(err, WEFT_BAD_ARGUMENT, "the model's path is NULL");
    weft_model *m = *out = calloc(1, sizeof *m + strlen(path) + 1);
    if (!m) return wf_fail_memory(err, "opening a model");
    memcpy(m->path, path, strlen(path) + 1);
    m->net.team = team;
    wf_float_mode mode;
    wf_float_mode_enter(&mode);
    const weft_status status = open_files(m, options, err);
    wf_float_mode_leave(&mode);
    return keep_if_ok(out, status);
}

weft_status wf_model_prepare(weft_model **out, const char *path, const weft_model_options *options,
                             weft_error *err) {
    return prepare(out, path, options, NULL, err);
}

weft_status wf_model_load(weft_model *m, const weft_model_options *options,
                          const weft_engine_options *planned, weft_error *err) {
    weft_model_options o;
    WF_TRY(read_model_options(&o, options, m->net.team, err));
    if (o.tokenizer_only) return WEFT_OK;
    wf_float_mode mode;
    wf_float_mode_enter(&mode);
    weft_status status = m->packs ? pack(m, &o, planned, err) : WEFT_OK;
    if (status == WEFT_OK) status = wf_model_detach(m, err);
    wf_float_mode_leave(&mode);
    return explain(m, status, err);
}

void wf_model_inherit(weft_model *m, weft_model *donor) {
    if (!m->packs || m->net.inherited.memory || wf_node_count(&m->net.nodes) > 1 ||
        wf_node_count(&donor->net.nodes) > 1)
        return;
    m->net.inherited = donor->net.packed[0];
    donor->net.packed[0] = (wf_allocation){0};
}

weft_status wf_model_open_for(weft_model **out, const char *path, const weft_model_options *options,
                              const weft_engine_options *planned, wf_team *team, weft_error *err) {
    WF_TRY(prepare(out, path, options, team, err));
    return keep_if_ok(out, wf_model_load(*out, options, planned, err));
}

weft_status weft_model_open(weft_model **out, const char *path, const weft_model_options *options,
                            weft_error *err) {
    return wf_model_open_for(out, path, options, NULL, NULL, err);
}

wf_model_kind wf_kind_of(const weft_model *m) {
    return weft_model_score_count(m) ? WF_SCORES : weft_model_pooling(m) ? WF_EMBEDS : WF_GENERATES;
}

weft_status wf_model_survey(wf_survey *out, const char *path, weft_error *err) {
    *out = (wf_survey){0};
    weft_model *m = calloc(1, sizeof *m);
    if (!m) return wf_fail_memory(err, "opening a model");
    weft_status status = wf_kernels_init(&m->net.kernels, NULL, err);
    if (status == WEFT_OK) status = wf_source_open(&m->source, path, err);
    if (status == WEFT_OK && wf_is_draft_head(m->source)) out->kind = WF_DRAFTS;
    if (status == WEFT_OK) status = wf_network_load(&m->net, m->source, &(weft_model_options){0}, err);
    if (status == WEFT_OK) {
        out->kind = wf_kind_of(m);
        out->n_context = weft_model_context_size(m);
        for (size_t i = 0; i < wf_source_tensor_count(m->source); i++) {
            const wf_tensor *t = wf_source_tensor(m->source, i);
            out->n_bytes += t->n_rows * t->row_bytes;
        }
    }
    weft_model_free(m);
    return status;
}

void weft_model_free(weft_model *m) {
    if (!m) return;
    if (m->chat_template) m->free_template(m->chat_template);
    wf_network_free(&m->net);
    wf_tokenizer_free(m->tokenizer);
    wf_source_free(m->source);
    free(m);
}

size_t weft_model_vocab_size(const weft_model *m) { return wf_tokenizer_size(m->tokenizer); }
size_t weft_model_context_size(const weft_model *m) { return m->net.shape.n_context; }
size_t weft_model_width(const weft_model *m) { return m->net.shape.width; }
const char *weft_model_note(const weft_model *m) { return wf_source_note(m->source); }

// A flag of a later release must not be taken for none.
static weft_status check_flags(unsigned flags, weft_error *err) {
    if (flags <= (WEFT_ADD_SPECIAL | WEFT_PARSE_SPECIAL)) return WEFT_OK;
    return wf_fail(err, WEFT_UNSUPPORTED, "a flag is set that weft %s does not have", WEFT_VERSION);
}

weft_status weft_tokenize(const weft_model *m, const char *text, size_t n_bytes, unsigned flags,
                          weft_token **tokens, size_t *n_tokens, weft_error *err) {
    *tokens = NULL;
    *n_tokens = 0;
    WF_TRY(check_flags(flags, err));
    return wf_tokenize(m->tokenizer, text, n_bytes, flags, tokens, n_tokens, err);
}

weft_status weft_detokenize(const weft_model *m, const weft_token *tokens, size_t n_tokens, unsigned flags,
                            char **text, size_t *n_bytes, weft_error *err) {
    *text = NULL;
    *n_bytes = 0;
    WF_TRY(check_flags(flags, err));
    return wf_detokenize(m->tokenizer, tokens, n_tokens, flags, text, n_bytes, err);
}

const char *weft_token_text(const weft_model *m, weft_token token, size_t *n_bytes) {
    return wf_token_text(m->tokenizer, token, n_bytes);
}
bool weft_token_is_control(const weft_model *m, weft_token token) {
    return wf_token_is_control(m->tokenizer, token);
}
bool weft_token_is_end(const weft_model *m, weft_token token) { return wf_token_is_end(m->tokenizer, token); }
weft_token weft_token_bos(const weft_model *m) { return wf_token_bos(m->tokenizer); }
void weft_free(void *memory) { free(memory); }
