#include "engine/scheduler/task.h"

#include "base/clock.h"
#include "engine/prompts/digest.h"

#include <string.h>

// Events

// Of equals, the lower id comes first.
static void find_likeliest(weft_logprob *top, size_t n_top, const float *logits, size_t n_vocab) {
    for (size_t id = 0; n_top > 0 && id < n_vocab; id++) {
        if (id >= n_top && logits[id] <= top[n_top - 1].logprob) continue;
        size_t at = wf_min(id, n_top - 1);
        for (; at > 0 && logits[id] > top[at - 1].logprob; at--) top[at] = top[at - 1];
        top[at] = (weft_logprob){(weft_token)id, logits[id]};
    }
}

// With scores, unless `logits` is NULL.
static void tell(wf_task *t, wf_task_event_kind kind, weft_token token, const float *logits) {
    wf_task_event event = {.kind = kind, .task = t->index, .usage = t->usage, .picked.token = token};
    weft_logprob top[WF_MAX_TOP_TOKENS] = {{0}};
    if (logits) {
        const double total = wf_engine_log_sum_exp(t->engine, logits);
        event.picked.logprob = (float)(logits[token] - total);
        event.top = top;
        event.n_top = wf_min(wf_min(t->plan.n_top, WF_MAX_TOP_TOKENS), t->engine->sampler.n_vocab);
        find_likeliest(top, event.n_top, logits, t->engine->sampler.n_vocab);
        for (size_t i = 0; i < event.n_top; i++) top[i].logprob = (float)(top[i].logprob - total);
    }
    wf_task_tell(t, event);
}

static void score_prompt(void *user, size_t position, const float *logits) {
    wf_task *t = user;
    if (position + 1 >= t->plan.n_prompt) return;
    tell(t, WF_TASK_PROMPT_TOKEN, t->plan.prompt[position + 1], logits);
    t->n_scored = position + 1;
}

void wf_task_report_prefill(wf_task *t) {
    const size_t n_evaluated = weft_sequence_length(t->sequence) - weft_sequence_pending(t->sequence);
    const size_t n_prefilled = wf_min(n_evaluated, t->plan.n_prompt);
    if (n_prefilled <= t->usage.n_prefilled) return;
    t->usage.n_prefilled = n_prefilled;
    if (!t->first_picked) t->usage.prefill_seconds = wf_seconds() - t->started;
    tell(t, WF_TASK_PREFILL, 0, NULL);
}

// Starting

static bool is_scoring_prompt(const wf_task *t) {
    return t->plan.scores_prompt && t->n_scored + 1 < t->plan.n_prompt;
}

static uint64_t cache_scope(const wf_task *t) {
    const uint64_t scope = wf_digest(t->plan.scope, &t->plan.salt, sizeof t->plan.salt);
    return t->plan.no_reuse ? WF_UNSHARED : scope + (scope == WF_UNSHARED);
}

// The last token is evaluated in any case, for its logits, and a constraint starts where the prompt ends.
static wf_prefix reusable(const wf_task *t) {
    const size_t n_tokens =
        is_scoring_prompt(t) ? t->n_scored : wf_min(t->plan.n_prompt, wf_task_length(t) - 1);
    return (wf_prefix){cache_scope(t), t->plan.prompt, t->plan.no_reuse ? 0 : n_tokens, wf_task_length(t)};
}

size_t wf_task_unread(wf_task *t) {
    if (t->n_unread == 0) t->n_unread = wf_task_length(t) - wf_prefixes_known(t->engine, reusable(t));
    return t->n_unread;
}

bool wf_task_awaits_prefix(const wf_task *t) { return wf_prefixes_are_coming(t->engine, reusable(t)); }

static weft_status fill_sequence(wf_task *t, weft_error *err) {
    weft_sequence *s = t->sequence;
    const size_t n_had = weft_sequence_length(s);
    s->draft_end = t->plan.n_prompt + wf_min(t->plan.max_tokens, t->engine->n_context) - 1;
    WF_TRY(weft_sequence_append(s, t->plan.prompt + n_had, t->plan.n_prompt - n_had, err));
    WF_TRY(weft_sequence_constrain(s, t->plan.grammar, &t->plan.constraint, err));
    if (is_scoring_prompt(t)) weft_sequence_watch(s, t->n_scored, score_prompt, t);
    return weft_sequence_append(s, t->picked.data, t->usage.n_generated, err);
}

weft_status wf_task_start(wf_task *t, size_t n_running, weft_error *err) {
    const double now = wf_seconds();
    WF_TRY(wf_prefixes_start(&t->sequence, t->engine, reusable(t), err));
    weft_status status = WEFT_OK;
    if (n_running > 0 && !wf_prefixes_fit(t->sequence, wf_task_length(t), n_running))
        status = wf_fail(err, WEFT_CONTEXT_FULL, "other requests fill the cache");
    if (status == WEFT_OK && t->engine->disk)
        wf_disk_cache_load(t->engine->disk, t->sequence, t->plan.prompt, reusable(t).n_tokens);
    const size_t n_cached = weft_sequence_length(t->sequence);
    if (status == WEFT_OK) status = fill_sequence(t, err);
    if (status != WEFT_OK) {
        weft_sequence_free(t->sequence);
        t->sequence = NULL;
        return status;
    }
    if (t->started) return WEFT_OK;
    t->started = now;
    t->usage.n_cached = t->usage.n_prefilled = n_cached;
    tell(t, WF_TASK_PREFILL, 0, NULL);
    return WEFT_OK;
}

static wf_draft_counts all_drafts(const wf_task *t) {
    const wf_draft_counts now = wf_sequence_drafts(t->sequence);
    return (wf_draft_counts){t->earlier_drafts.n_drafted + now.n_drafted,
                             t->earlier_drafts.n_accepted + now.n_accepted};
}

void wf_task_pause(wf_task *t) {
    t->earlier_drafts = all_drafts(t);
    wf_prefixes_keep(t->sequence);
    t->sequence = NULL;
    t->n_unread = 0;
}

// Generating

static void count_token(wf_task *t) {
    weft_usage *w = &t->usage;
    const double now = wf_seconds();
    if (w->n_generated++ == 0) {
        t->first_picked = now;
        w->prefill_seconds = now - t->started;
    }
    w->decode_seconds = now - t->first_picked;
    const wf_draft_counts drafts = all_drafts(t);
    w->n_drafted = drafts.n_drafted;
    w->n_accepted = drafts.n_accepted;
}

weft_status wf_task_pick(wf_task *t, bool *has_ended, weft_error *err) {
    const float *logits;
    WF_TRY(weft_sequence_logits(t->sequence, &logits, err));
    weft_sequence_watch(t->sequence, 0, NULL, NULL);
    if (t->plan.logits && t->usage.n_generated == 0)
        memcpy(t->plan.logits, logits, t->engine->sampler.n_vocab * sizeof *logits);
    if (t->plan.max_tokens > 0) {
        weft_token *picked = wf_buffer_reserve(&t->picked, t->usage.n_generated + 1, sizeof *picked);
        if (!picked) return wf_fail_memory(err, "keeping a request's tokens");
        picked += t->usage.n_generated;
        WF_TRY(weft_sequence_sample(t->sequence, &t->plan.sampling, picked, err));
        count_token(t);
        *has_ended = weft_token_is_end(t->engine->model, *picked);
        tell(t, *has_ended ? WF_TASK_END_TOKEN : WF_TASK_TOKEN, *picked, t->plan.scores ? logits : NULL);
        if (*has_ended) return WEFT_OK;
    }
    const bool has_all = t->usage.n_generated == t->plan.max_tokens;
    *has_ended = has_all || wf_task_length(t) > t->engine->n_context;
    if (*has_ended) tell(t, has_all ? WF_TASK_MAX_TOKENS : WF_TASK_CONTEXT_FULL, 0, NULL);
    return WEFT_OK;
}
