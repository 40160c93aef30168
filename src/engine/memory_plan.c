#include "engine/memory_plan.h"

#include "base/os.h"
#include "engine/checkpoints.h"

#include <stdio.h>

enum {
    CONTEXT_STEP = 256, // a context that weft chooses is a multiple of this
    TRIFLE = 4 << 20,   // so few bytes are not worth asking the system about
};

// Of the available memory, for a context that weft chooses. Requests, grammars and other programs need some
// too.
static const double CHOSEN_SHARE = 0.875;
static const double ADDRESSABLE = 0x1p47;

// Bytes. A caller's numbers could overflow an integer.
typedef struct {
    double weights, cache, batch;
} demand;

static double total(demand d) { return d.weights + d.cache + d.batch; }

// For one sequence that fills the context, with the usual checkpoints.
static double cache_bytes(const weft_engine *e) {
    const wf_cache *c = &e->cache;
    const double n_spans = (double)e->n_spans, windowed = (double)c->windowed.page_bytes,
                 state = (double)c->states.page_bytes;
    const size_t n_live = wf_spans_for(e->model->net.needs.window) + wf_spans_for(e->n_batch) + 2;
    const double kept = (double)n_live * windowed + (double)wf_default_checkpoint_bytes(e),
                 all = n_spans * (windowed + state);
    const size_t span_bytes = c->whole.page_bytes + sizeof(wf_span) + WF_CHUNK * sizeof(weft_token);
    return n_spans * (double)span_bytes + state + (kept < all ? kept : all);
}

static weft_status measure(demand *d, const wf_plan *plan, size_t n_context, weft_error *err) {
    weft_engine_options o = *plan->engine;
    o.n_context = n_context;
    d->cache = d->batch = 0;
    const weft_model *models[] = {plan->model, wf_whole_draft_model(&o)};
    for (size_t i = 0; i < WF_COUNT(models) && models[i]; i++) {
        weft_engine e = {.model = models[i]};
        WF_TRY(wf_size_engine(&e, &o, err));
        d->cache += cache_bytes(&e);
        d->batch += (double)wf_pass_bytes(&models[i]->net, plan->pool, &e.cache, wf_engine_rows(&e));
        if (e.head.net)
            d->batch += (double)wf_pass_bytes(e.head.net, plan->pool, &e.cache, wf_engine_rows(&e));
    }
    return WEFT_OK;
}

static bool fits(demand d, const wf_plan *plan, size_t n_context, double available) {
    return measure(&d, plan, n_context, NULL) == WEFT_OK && total(d) <= available;
}

// The longest context up to `most` that weft would choose beside the weights of `d`, or 0.
static size_t choose_context(demand d, const wf_plan *plan, size_t most, double available) {
    const double share = d.weights + (available - d.weights) * CHOSEN_SHARE;
    if (fits(d, plan, most, share)) return most;
    size_t low = 0;
    for (size_t high = wf_div_up(most, CONTEXT_STEP); high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        *(fits(d, plan, middle * CONTEXT_STEP, share) ? &low : &high) = middle;
    }
    const size_t n_context = wf_min(wf_max(low, 1) * CONTEXT_STEP, most);
    return fits(d, plan, n_context, available) ? n_context : 0;
}

// Refusals

typedef struct {
    char text[160];
} phrase;

static phrase in_units(double n_bytes) {
    phrase p;
    const bool is_large = n_bytes >= 0x1p30;
    snprintf(p.text, sizeof p.text, "%.*f %s", is_large ? 2 : 1, n_bytes / (is_large ? 0x1p30 : 0x1p20),
             is_large ? "GiB" : "MiB");
    return p;
}

static phrase describe_available(wf_available_memory available) {
    phrase p;
    snprintf(p.text, sizeof p.text, "only %.32s is free %s", in_units((double)available.n_bytes).text,
             available.where);
    return p;
}

static weft_status refuse_weights(double n_bytes, wf_available_memory available, weft_error *err) {
    return wf_fail(err, WEFT_NO_MEMORY,
                   "no memory for the model: its weights need %s, and %s; leave them in the file "
                   "without repacking, or use a smaller quantisation",
                   in_units(n_bytes).text, describe_available(available).text);
}

static weft_status refuse_context(demand d, const wf_plan *plan, size_t n_context,
                                  wf_available_memory available, weft_error *err) {
    phrase weights = {""}, smaller = {"a smaller context, "};
    if (d.weights > 0)
        snprintf(weights.text, sizeof weights.text, "%.32s for the weights, ", in_units(d.weights).text);
    const size_t n_fitting = choose_context(d, plan, n_context, (double)available.n_bytes);
    if (n_fitting)
        snprintf(smaller.text, sizeof smaller.text, "a smaller context (%zu tokens fit), ", n_fitting);
    weft_engine_options quantized = *plan->engine;
    quantized.key_type = quantized.value_type = "q8_0";
    demand least = d;
    WF_TRY(measure(&least, &(wf_plan){plan->model, plan->pool, &quantized}, n_context, err));
    return wf_fail(err, WEFT_NO_MEMORY,
                   "no memory for a context of %zu tokens: it needs %s (%s%s for the cache and %s for a "
                   "batch), and %s; try %s%s%sor a smaller batch",
                   n_context, in_units(total(d)).text, weights.text, in_units(d.cache).text,
                   in_units(d.batch).text, describe_available(available).text, smaller.text,
                   least.cache < d.cache ? "a quantised cache (q8_0), " : "",
                   d.weights > 0 ? "the weights left in the file, " : "");
}

static weft_status fit(size_t *n_context, const wf_plan *plan, size_t weight_bytes, weft_error *err) {
    const size_t n_asked = plan->engine ? plan->engine->n_context : 0;
    const size_t most = *n_context = n_asked ? n_asked : plan->model->net.shape.n_context;
    demand d = {.weights = (double)weight_bytes};
    if (plan->engine) WF_TRY(measure(&d, plan, most, err));
    if (total(d) <= TRIFLE) return WEFT_OK;
    wf_available_memory available = wf_os_available_memory("");
    if ((double)available.n_bytes > ADDRESSABLE)
        available = (wf_available_memory){(size_t)ADDRESSABLE, "to address"};
    if (weight_bytes > available.n_bytes) return refuse_weights(d.weights, available, err);
    if (!plan->engine) return WEFT_OK;
    if (n_asked)
        return total(d) <= (double)available.n_bytes ? WEFT_OK
                                                     : refuse_context(d, plan, most, available, err);
    *n_context = choose_context(d, plan, most, (double)available.n_bytes);
    if (*n_context) return WEFT_OK;
    const size_t least = wf_min(most, CONTEXT_STEP);
    WF_TRY(measure(&d, plan, least, err));
    return refuse_context(d, plan, least, available, err);
}

weft_status wf_admit_weights(const void *plan, size_t n_bytes, weft_error *err) {
    size_t n_context;
    return fit(&n_context, plan, n_bytes, err);
}

weft_status wf_fit_context(size_t *n_context, const wf_plan *plan, weft_error *err) {
    return fit(n_context, plan, 0, err);
}
