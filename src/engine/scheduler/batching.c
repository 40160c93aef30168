// Tasks start in the order of their arrival, but one that must wait does not hold up shorter ones. When the
// cache is full the youngest gives way, and is recomputed later; the oldest never does, so each ends.
#include "engine/scheduler/task.h"

// Lists

static void link_task(wf_task **list, wf_task *t) {
    while (*list && (*list)->age < t->age) list = &(*list)->next;
    t->next = *list;
    *list = t;
}

static void unlink_task(wf_task **list, const wf_task *t) {
    while (*list != t) list = &(*list)->next;
    *list = t->next;
}

static wf_task *youngest(const wf_batching *b) {
    wf_task *t = b->running;
    while (t->next) t = t->next;
    return t;
}

void wf_batching_add(wf_batching *b, wf_task *first) {
    if (!first) return;
    wf_task **end = &b->waiting;
    while (*end) end = &(*end)->next;
    *end = first;
    for (wf_task *t = first; t; t = t->next) {
        t->age = b->n_arrived++;
        t->id = t->account->n_arrived++;
        t->account->totals.n_waiting++;
    }
    b->has_changed = true;
}

// Stopping

static void pause_task(wf_batching *b, wf_task *t) {
    unlink_task(&b->running, t);
    b->n_running--;
    t->account->totals.n_running--;
    wf_task_pause(t);
    b->has_changed = true;
}

static void preempt(wf_batching *b, wf_task *t) {
    pause_task(b, t);
    link_task(&b->waiting, t);
    t->account->totals.n_waiting++;
    t->account->totals.n_preempted++;
}

// For a task that is on neither list. `err` is NULL unless it failed.
static void retire_task(wf_batching *b, wf_task *t, const weft_error *err) {
    wf_scheduler_state *totals = &t->account->totals;
    totals->n_drafted += t->earlier_drafts.n_drafted;
    totals->n_accepted += t->earlier_drafts.n_accepted;
    totals->longest = wf_max(totals->longest, wf_task_length(t));
    if (err) wf_task_fail(t, err);
    t->next = b->ended;
    b->ended = t;
    b->has_changed = true;
}

static void end_task(wf_batching *b, wf_task *t, const weft_error *err) {
    if (t->sequence) {
        pause_task(b, t);
    } else {
        unlink_task(&b->waiting, t);
        t->account->totals.n_waiting--;
    }
    retire_task(b, t, err);
}

static void drop_cancelled(wf_batching *b, wf_task *list) {
    for (wf_task *t = list, *next; t; t = next) {
        next = t->next;
        if (wf_task_is_cancelled(t)) end_task(b, t, NULL);
    }
}

// Starting

// The rows of older prompts that a batch would take first.
static size_t rows_ahead(const wf_batching *b, const wf_task *waiting, size_t n_unread) {
    size_t n_rows = 0;
    for (const wf_task *t = b->running; t && t->age < waiting->age; t = t->next) {
        const size_t n_pending = weft_sequence_pending(t->sequence);
        if (n_pending > 1 && n_pending <= n_unread) n_rows += n_pending;
    }
    return n_rows;
}

// False if it must wait for pages. Tasks that have overtaken it give way once no older one runs.
static bool start(wf_batching *b, wf_task *t) {
    const bool is_new = !t->started;
    weft_error err;
    weft_status status;
    while ((status = wf_task_start(t, b->n_running, &err)) == WEFT_CONTEXT_FULL && b->running) {
        if (b->running->age < t->age) return false;
        preempt(b, youngest(b));
    }
    if (status != WEFT_OK) {
        end_task(b, t, &err);
        return true;
    }
    unlink_task(&b->waiting, t);
    link_task(&b->running, t);
    b->n_running++;
    wf_scheduler_state *totals = &t->account->totals;
    totals->n_waiting--;
    totals->n_running++;
    totals->n_cached += is_new ? t->usage.n_cached : 0;
    return true;
}

void wf_batching_admit(wf_batching *b) {
    drop_cancelled(b, b->running);
    drop_cancelled(b, b->waiting);
    if (!b->has_changed) return;
    b->has_changed = false;
    const size_t max_rows = wf_prompt_rows(b->engine);
    size_t too_long = SIZE_MAX; // for the pages that are left
    for (wf_task *t = b->waiting, *next; t && b->n_running < b->n_parallel; t = next) {
        next = t->next;
        // A task that starts only when a batch has rows for it holds no pages in vain, and finds more to
        // reuse.
        const size_t n_unread = wf_task_unread(t);
        if (n_unread >= too_long || rows_ahead(b, t, n_unread) >= max_rows || wf_task_awaits_prefix(t))
            continue;
        if (!start(b, t)) too_long = n_unread;
    }
}

// Running

// The task itself may be the one that gives way.
static weft_status append_picked(wf_batching *b, wf_task *t, weft_error *err) {
    const weft_token *picked = (const weft_token *)t->picked.data + t->usage.n_generated - 1;
    while (t->sequence) {
        const weft_status status = weft_sequence_append(t->sequence, picked, 1, err);
        if ((status != WEFT_CONTEXT_FULL && status != WEFT_NO_MEMORY) || b->n_running == 1) return status;
        preempt(b, youngest(b));
    }
    return WEFT_OK;
}

// Returns the next running task.
static wf_task *advance(wf_batching *b, wf_task *t) {
    const weft_usage before = t->usage;
    wf_task_report_prefill(t);
    if (b->engine->disk) wf_disk_cache_save(b->engine->disk, t->sequence, t->plan.n_prompt, &t->saved);
    weft_error err;
    weft_status status = WEFT_OK;
    bool has_ended = false;
    while (status == WEFT_OK && !has_ended && t->sequence && weft_sequence_pending(t->sequence) == 0) {
        status = wf_task_pick(t, &has_ended, &err);
        if (status == WEFT_OK && !has_ended) status = append_picked(b, t, &err);
    }
    wf_scheduler_state *totals = &t->account->totals;
    totals->n_prefilled += t->usage.n_prefilled - before.n_prefilled;
    totals->n_generated += t->usage.n_generated - before.n_generated;
    totals->prefill_seconds += t->usage.prefill_seconds - before.prefill_seconds;
    totals->decode_seconds += t->usage.decode_seconds - before.decode_seconds;
    wf_task *next = t->sequence ? t->next : NULL;
    if (has_ended || status != WEFT_OK) end_task(b, t, status == WEFT_OK ? NULL : &err);
    return next;
}

static void count_batch(wf_batching *b) {
    b->n_batches++;
    for (const wf_task *t = b->running; t; t = t->next) {
        wf_account *a = t->account;
        a->totals.n_batches += a->last_batch != b->n_batches;
        a->totals.n_batched_tasks++;
        a->last_batch = b->n_batches;
        b->has_changed |= weft_sequence_pending(t->sequence) > 1;
    }
}

void wf_batching_step(wf_batching *b) {
    if (!b->running) return;
    count_batch(b);
    weft_error err;
    const weft_status status = wf_engine_step_within(b->engine, wf_prompt_rows(b->engine), &err);
    if (status == WEFT_IO) { // the model's file has changed, and no page of this batch may be saved
        for (wf_task *t = b->running; t; t = b->running) {
            pause_task(b, t);
            retire_task(b, t, &err);
        }
        return;
    }
    // Logits that are not finite fail their own task, when it picks. What is left is a lack of memory.
    if (status != WEFT_OK && status != WEFT_NOT_FINITE && !wf_prefixes_evict(b->engine))
        end_task(b, youngest(b), &err);
    for (wf_task *t = b->running; t;) t = advance(b, t);
}
