// Tasks start in the order of their arrival, but one that must wait does not hold up shorter ones. When the
// cache is full the youngest gives way, and is recomputed later; the oldest never does, so each ends.
#include "server/batching.h"

// While others generate, prompts go on by this many rows: enough for the matrix kernels' full rate.
enum { SLICE_ROWS = 128 };

// Lists

static scheduler_state *totals_of(const batching *b, const task *t) {
    return &b->accounts[t->plan.key].totals;
}

static void link_task(task **list, task *t) {
    while (*list && (*list)->age < t->age) list = &(*list)->next;
    t->next = *list;
    *list = t;
}

static void unlink_task(task **list, const task *t) {
    while (*list != t) list = &(*list)->next;
    *list = t->next;
}

static task *youngest(const batching *b) {
    task *t = b->running;
    while (t->next) t = t->next;
    return t;
}

void batching_add(batching *b, task *first) {
    if (!first) return;
    task **end = &b->waiting;
    while (*end) end = &(*end)->next;
    *end = first;
    const service *s = b->options.service;
    for (task *t = first; t; t = t->next) {
        t->age = b->n_arrived++;
        t->id = b->accounts[t->plan.key].n_arrived++;
        t->scope = t->plan.no_reuse ? WF_UNSHARED : keys_scope(&s->keys, t->plan.key, t->plan.salt);
        t->engine = b->prefixes.engine;
        t->n_vocab = weft_model_vocab_size(s->model);
        totals_of(b, t)->n_waiting++;
    }
    b->has_changed = true;
}

// Stopping

static void pause_task(batching *b, task *t) {
    unlink_task(&b->running, t);
    b->n_running--;
    totals_of(b, t)->n_running--;
    task_pause(t, &b->prefixes);
    b->has_changed = true;
}

static void preempt(batching *b, task *t) {
    pause_task(b, t);
    link_task(&b->waiting, t);
    totals_of(b, t)->n_waiting++;
    totals_of(b, t)->n_preempted++;
}

// For a task that is on neither list. `err` is NULL unless it failed.
static void retire_task(batching *b, task *t, const weft_error *err) {
    scheduler_state *totals = totals_of(b, t);
    totals->n_drafted += t->earlier_drafts.n_drafted;
    totals->n_accepted += t->earlier_drafts.n_accepted;
    totals->longest = wf_max(totals->longest, t->n_tokens);
    if (err) task_fail(t, err);
    t->next = b->ended;
    b->ended = t;
    b->has_changed = true;
}

static void end_task(batching *b, task *t, const weft_error *err) {
    if (t->sequence) {
        pause_task(b, t);
    } else {
        unlink_task(&b->waiting, t);
        totals_of(b, t)->n_waiting--;
    }
    retire_task(b, t, err);
}

static void drop_cancelled(batching *b, task *list) {
    for (task *t = list, *next; t; t = next) {
        next = t->next;
        if (task_is_cancelled(t)) end_task(b, t, NULL);
    }
}

// Starting

size_t batching_prompt_rows(const batching *b) {
    const size_t n_batch = wf_engine_batch_rows(b->prefixes.engine);
    for (const task *t = b->running; t; t = t->next)
        if (weft_sequence_pending(t->sequence) == 1) return wf_min(SLICE_ROWS, n_batch);
    return n_batch;
}

// The rows of older prompts that a batch would take first.
static size_t rows_ahead(const batching *b, const task *waiting, size_t n_unread) {
    size_t n_rows = 0;
    for (const task *t = b->running; t && t->age < waiting->age; t = t->next) {
        const size_t n_pending = weft_sequence_pending(t->sequence);
        if (n_pending > 1 && n_pending <= n_unread) n_rows += n_pending;
    }
    return n_rows;
}

// False if it must wait for room. Tasks that have overtaken it give way once no older one runs.
static bool start(batching *b, task *t) {
    const bool is_new = !t->started;
    weft_error err;
    weft_status status;
    while ((status = task_start(t, &b->prefixes, b->options.disk, b->n_running, &err)) == WEFT_CONTEXT_FULL &&
           b->running) {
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
    scheduler_state *totals = totals_of(b, t);
    totals->n_waiting--;
    totals->n_running++;
    totals->n_cached += is_new ? t->work.n_cached : 0;
    return true;
}

void batching_admit(batching *b) {
    drop_cancelled(b, b->running);
    drop_cancelled(b, b->waiting);
    if (!b->has_changed) return;
    b->has_changed = false;
    const size_t max_rows = batching_prompt_rows(b);
    size_t too_long = SIZE_MAX; // for the room that is left
    for (task *t = b->waiting, *next; t && b->n_running < b->options.n_parallel; t = next) {
        next = t->next;
        // A task that starts only when a batch has rows for it holds no pages in vain, and finds more to
        // reuse.
        const size_t n_unread = task_unread(t, &b->prefixes);
        if (n_unread >= too_long || rows_ahead(b, t, n_unread) >= max_rows ||
            task_awaits_prefix(t, &b->prefixes))
            continue;
        if (!start(b, t)) too_long = n_unread;
    }
}

// Running

// The task itself may be the one that gives way.
static weft_status append_picked(batching *b, task *t, weft_error *err) {
    const weft_token *picked = (const weft_token *)t->tokens.data + t->n_tokens - 1;
    while (t->sequence) {
        const weft_status status = wf_prefixes_append(&b->prefixes, t->sequence, picked, 1, err);
        if ((status != WEFT_CONTEXT_FULL && status != WEFT_NO_MEMORY) || b->n_running == 1) return status;
        preempt(b, youngest(b));
    }
    return WEFT_OK;
}

// Returns the next running task.
static task *advance(batching *b, task *t) {
    const task_work before = t->work;
    task_report_reading(t);
    if (b->options.disk) wf_disk_cache_save(b->options.disk, t->sequence, t->plan.n_prompt, &t->saved);
    weft_error err;
    weft_status status = WEFT_OK;
    bool has_ended = false;
    while (status == WEFT_OK && !has_ended && t->sequence && weft_sequence_pending(t->sequence) == 0) {
        status = task_pick(t, b->options.service->model, &has_ended, &err);
        if (status == WEFT_OK && !has_ended) status = append_picked(b, t, &err);
    }
    scheduler_state *totals = totals_of(b, t);
    totals->n_read += t->work.n_read - before.n_read;
    totals->n_generated += t->work.n_generated - before.n_generated;
    totals->reading_seconds += t->work.reading_seconds - before.reading_seconds;
    totals->writing_seconds += t->work.writing_seconds - before.writing_seconds;
    task *next = t->sequence ? t->next : NULL;
    if (has_ended || status != WEFT_OK) end_task(b, t, status == WEFT_OK ? NULL : &err);
    return next;
}

static void count_batch(batching *b) {
    b->n_batches++;
    for (const task *t = b->running; t; t = t->next) {
        account *a = &b->accounts[t->plan.key];
        a->totals.n_batches += a->last_batch != b->n_batches;
        a->totals.n_batched_tasks++;
        a->last_batch = b->n_batches;
        b->has_changed |= weft_sequence_pending(t->sequence) > 1;
    }
}

void batching_step(batching *b) {
    if (!b->running) return;
    count_batch(b);
    weft_error err;
    const weft_status status = wf_engine_step_within(b->prefixes.engine, batching_prompt_rows(b), &err);
    if (status == WEFT_IO) { // the model's file has changed, and no page of this batch may be saved
        for (task *t = b->running; t; t = b->running) {
            pause_task(b, t);
            retire_task(b, t, &err);
        }
        return;
    }
    // Logits that are not finite fail their own task, when it picks. What is left is a lack of memory.
    if (status != WEFT_OK && status != WEFT_NOT_FINITE && !wf_prefixes_evict(&b->prefixes))
        end_task(b, youngest(b), &err);
    for (task *t = b->running; t;) t = advance(b, t);
}
