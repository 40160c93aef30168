#include "server/task.h"

#include <string.h>

static weft_token *tokens_of(const task *t) { return t->tokens.data; }

static weft_status add_tokens(task *t, const weft_token *tokens, size_t n, weft_error *err) {
    if (!wf_buffer_reserve(&t->tokens, t->n_tokens + n, sizeof *tokens))
        return wf_fail_memory(err, "keeping a request's tokens");
    memcpy(tokens_of(t) + t->n_tokens, tokens, n * sizeof *tokens);
    t->n_tokens += n;
    return WEFT_OK;
}

// Events

// Of equals, the lower id comes first.
static void find_likeliest(scored_token *top, size_t n_top, const float *logits, size_t n_vocab) {
    for (size_t id = 0; n_top > 0 && id < n_vocab; id++) {
        if (id >= n_top && logits[id] <= top[n_top - 1].logprob) continue;
        size_t at = wf_min(id, n_top - 1);
        for (; at > 0 && logits[id] > top[at - 1].logprob; at--) top[at] = top[at - 1];
        top[at] = (scored_token){(weft_token)id, logits[id]};
    }
}

// With scores, unless `logits` is NULL.
static void tell(task *t, task_event_kind kind, weft_token token, const float *logits) {
    task_event event = {.kind = kind, .task = t->index, .work = t->work, .picked.token = token};
    scored_token top[MAX_TOP_TOKENS] = {{0}};
    if (logits) {
        const double total = wf_engine_log_sum_exp(t->engine, logits);
        event.picked.logprob = (float)(logits[token] - total);
        event.top = top;
        event.n_top = wf_min(wf_min(t->plan.n_top, MAX_TOP_TOKENS), t->n_vocab);
        find_likeliest(top, event.n_top, logits, t->n_vocab);
        for (size_t i = 0; i < event.n_top; i++) top[i].logprob = (float)(top[i].logprob - total);
    }
    task_tell(t, event);
}

static void score_prompt(void *user, size_t position, const float *logits) {
    task *t = user;
    if (position + 1 >= t->plan.n_prompt) return;
    tell(t, TASK_PROMPT_TOKEN, t->plan.prompt[position + 1], logits);
    t->n_scored = position + 1;
}

void task_report_reading(task *t) {
    const size_t n_evaluated = weft_sequence_length(t->sequence) - weft_sequence_pending(t->sequence);
    const size_t n_read = wf_min(n_evaluated, t->plan.n_prompt);
    if (n_read <= t->work.n_read) return;
    t->work.n_read = n_read;
    t->work.reading_seconds = wf_seconds() - t->started;
    tell(t, TASK_READ, 0, NULL);
}

// Starting

static bool is_scoring_prompt(const task *t) {
    return t->plan.scores_prompt && t->n_scored + 1 < t->plan.n_prompt;
}

static size_t length_of(const task *t) { return wf_max(t->n_tokens, t->plan.n_prompt); }

// The last token is evaluated in any case, for its logits, and a constraint starts where the prompt ends.
static wf_prefix reusable(const task *t) {
    const size_t n_tokens = is_scoring_prompt(t) ? t->n_scored : wf_min(t->plan.n_prompt, length_of(t) - 1);
    return (wf_prefix){t->scope, t->plan.prompt, t->scope == WF_UNSHARED ? 0 : n_tokens, length_of(t)};
}

size_t task_unread(task *t, const wf_prefixes *p) {
    if (t->n_unread == 0) t->n_unread = length_of(t) - wf_prefixes_known(p, reusable(t));
    return t->n_unread;
}

bool task_awaits_prefix(const task *t, const wf_prefixes *p) {
    return wf_prefixes_are_coming(p, reusable(t));
}

static weft_status fill_sequence(task *t, wf_prefixes *p, weft_error *err) {
    weft_sequence *s = t->sequence;
    const size_t n_had = weft_sequence_length(s), n_prompt = t->plan.n_prompt;
    WF_TRY(wf_prefixes_append(p, s, tokens_of(t) + n_had, n_prompt - n_had, err));
    WF_TRY(weft_sequence_constrain(s, t->plan.grammar, t->plan.constraint.size ? &t->plan.constraint : NULL,
                                   err));
    if (is_scoring_prompt(t)) weft_sequence_watch(s, t->n_scored, score_prompt, t);
    return wf_prefixes_append(p, s, tokens_of(t) + n_prompt, t->n_tokens - n_prompt, err);
}

weft_status task_start(task *t, wf_prefixes *p, wf_disk_cache *disk, size_t n_running, weft_error *err) {
    const double now = wf_seconds();
    if (t->n_tokens == 0) WF_TRY(add_tokens(t, t->plan.prompt, t->plan.n_prompt, err));
    WF_TRY(wf_prefixes_start(&t->sequence, p, reusable(t), err));
    weft_status status = WEFT_OK;
    if (n_running > 0 && !wf_prefixes_fit(p, t->sequence, t->n_tokens, n_running))
        status = wf_fail(err, WEFT_CONTEXT_FULL, "other requests fill the cache");
    if (status == WEFT_OK && disk)
        wf_disk_cache_load(disk, p, t->sequence, tokens_of(t), reusable(t).n_tokens);
    const size_t n_cached = weft_sequence_length(t->sequence);
    if (status == WEFT_OK) status = fill_sequence(t, p, err);
    if (status != WEFT_OK) {
        weft_sequence_free(t->sequence);
        t->sequence = NULL;
        return status;
    }
    if (t->started) return WEFT_OK;
    t->started = now;
    t->work.n_cached = t->work.n_read = n_cached;
    tell(t, TASK_READ, 0, NULL);
    return WEFT_OK;
}

static wf_draft_counts all_drafts(const task *t) {
    const wf_draft_counts now = wf_sequence_drafts(t->sequence);
    return (wf_draft_counts){t->earlier_drafts.n_drafted + now.n_drafted,
                             t->earlier_drafts.n_accepted + now.n_accepted};
}

void task_pause(task *t, wf_prefixes *p) {
    t->earlier_drafts = all_drafts(t);
    wf_prefixes_keep(p, t->sequence);
    t->sequence = NULL;
    t->n_unread = 0;
}

// Generating

static void count_token(task *t) {
    task_work *w = &t->work;
    const double seconds = wf_seconds() - t->started;
    if (w->n_generated++ == 0) w->reading_seconds = seconds;
    w->writing_seconds = seconds - w->reading_seconds;
    const wf_draft_counts drafts = all_drafts(t);
    w->n_drafted = drafts.n_drafted;
    w->n_accepted = drafts.n_accepted;
}

weft_status task_pick(task *t, const weft_model *model, bool *has_ended, weft_error *err) {
    const float *logits;
    WF_TRY(weft_sequence_logits(t->sequence, &logits, err));
    weft_sequence_watch(t->sequence, 0, NULL, NULL);
    if (t->plan.max_tokens > 0) {
        weft_token token;
        WF_TRY(weft_sequence_sample(t->sequence, &t->plan.sampling, &token, err));
        WF_TRY(add_tokens(t, &token, 1, err));
        count_token(t);
        *has_ended = weft_token_is_end(model, token);
        tell(t, *has_ended ? TASK_ENDED : TASK_TOKEN, token, t->plan.scores ? logits : NULL);
        if (*has_ended) return WEFT_OK;
    }
    *has_ended =
        t->work.n_generated == t->plan.max_tokens || t->n_tokens > weft_engine_context_size(t->engine);
    if (*has_ended) tell(t, TASK_CUT, 0, NULL);
    return WEFT_OK;
}
