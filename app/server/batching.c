// Tasks start in the order of their arrival. When the cache is full the youngest gives way, and is recomputed
// later; the oldest never does, so each ends.
#include "batching.h"

// While others generate, prompts go on by this many rows: enough for the matrix kernels' full rate.
enum { SLICE_ROWS = 128 };

static task **end_of(task **list) {
    while (*list) list = &(*list)->next;
    return list;
}

static void unlink_task(task **list, const task *t) {
    while (*list != t) list = &(*list)->next;
    *list = t->next;
}

void batching_add(batching *b, task *first) {
    *end_of(&b->waiting) = first;
    for (task *t = first; t; t = t->next) {
        t->id = b->n_arrived++;
        t->engine = b->prefixes.engine;
        t->n_vocab = weft_model_vocab_size(b->options.service->model);
        b->totals.n_waiting++;
    }
}

static void pause_task(batching *b, task *t) {
    unlink_task(&b->running, t);
    b->totals.n_running--;
    task_pause(t, &b->prefixes);
}

// For a task that is on neither list. `err` is NULL unless it failed.
static void retire_task(batching *b, task *t, const weft_error *err) {
    b->totals.n_drafted += t->earlier_drafts.n_drafted;
    b->totals.n_accepted += t->earlier_drafts.n_accepted;
    b->totals.longest = wf_max(b->totals.longest, t->n_tokens);
    if (err) task_fail(t, err);
    t->next = b->ended;
    b->ended = t;
}

static void end_task(batching *b, task *t, const weft_error *err) {
    if (t->sequence) {
        pause_task(b, t);
    } else {
        unlink_task(&b->waiting, t);
        b->totals.n_waiting--;
    }
    retire_task(b, t, err);
}

static void drop_cancelled(batching *b, task *list) {
    for (task *t = list, *next; t; t = next) {
        next = t->next;
        if (task_is_cancelled(t)) end_task(b, t, NULL);
    }
}

typedef struct {
    size_t n_generating, n_prompt_rows;
} demand;

static demand demand_of(const batching *b) {
    demand d = {0};
    for (const task *t = b->running; t; t = t->next) {
        const size_t n_pending = weft_sequence_pending(t->sequence);
        if (n_pending == 1)
            d.n_generating++;
        else
            d.n_prompt_rows += n_pending;
    }
    return d;
}

void batching_admit(batching *b) {
    drop_cancelled(b, b->running);
    drop_cancelled(b, b->waiting);
    // A task that starts only when a batch has rows for it holds no pages in vain, and finds more to reuse.
    while (b->waiting && b->totals.n_running < b->options.n_parallel &&
           demand_of(b).n_prompt_rows < SLICE_ROWS) {
        task *t = b->waiting;
        const bool is_new = !t->started;
        weft_error err;
        const weft_status status = task_start(t, &b->prefixes, b->options.disk, b->totals.n_running, &err);
        if (status == WEFT_CONTEXT_FULL && b->running) return;
        if (status != WEFT_OK) {
            end_task(b, t, &err);
            continue;
        }
        b->waiting = t->next;
        t->next = NULL;
        *end_of(&b->running) = t;
        b->totals.n_waiting--;
        b->totals.n_running++;
        b->totals.n_cached += is_new ? t->work.n_cached : 0;
    }
}

static task *youngest(const batching *b) {
    task *t = b->running;
    while (t->next) t = t->next;
    return t;
}

static void preempt(batching *b, task *t) {
    pause_task(b, t);
    t->next = b->waiting;
    b->waiting = t;
    b->totals.n_waiting++;
    b->totals.n_preempted++;
}

// The task itself may be the one that gives way.
static weft_status append_picked(batching *b, task *t, weft_error *err) {
    const weft_token *picked = (const weft_token *)t->tokens.data + t->n_tokens - 1;
    while (t->sequence) {
        const weft_status status = wf_prefixes_append(&b->prefixes, t->sequence, picked, 1, err);
        if ((status != WEFT_CONTEXT_FULL && status != WEFT_NO_MEMORY) || b->totals.n_running == 1)
            return status;
        preempt(b, youngest(b));
    }
    return WEFT_OK;
}

static void save(const batching *b, task *t) {
    weft_error err;
    if (b->options.disk &&
        wf_disk_cache_save(b->options.disk, t->sequence, t->plan.n_prompt, &t->saved, &err) != WEFT_OK)
        notice_once(b->options.service, "--cache-dir: %s", err.message);
}

// Returns the next running task.
static task *advance(batching *b, task *t) {
    const task_work before = t->work;
    task_report_reading(t);
    save(b, t);
    weft_error err;
    weft_status status = WEFT_OK;
    bool has_ended = false;
    while (status == WEFT_OK && !has_ended && t->sequence && weft_sequence_pending(t->sequence) == 0) {
        status = task_pick(t, b->options.service->model, &has_ended, &err);
        if (status == WEFT_OK && !has_ended) status = append_picked(b, t, &err);
    }
    b->totals.n_read += t->work.n_read - before.n_read;
    b->totals.n_generated += t->work.n_generated - before.n_generated;
    b->totals.reading_seconds += t->work.reading_seconds - before.reading_seconds;
    b->totals.writing_seconds += t->work.writing_seconds - before.writing_seconds;
    task *next = t->sequence ? t->next : NULL;
    if (has_ended || status != WEFT_OK) end_task(b, t, status == WEFT_OK ? NULL : &err);
    return next;
}

void batching_step(batching *b) {
    if (!b->running) return;
    b->totals.n_batches++;
    b->totals.n_batched_tasks += b->totals.n_running;
    weft_error err;
    const weft_status status =
        wf_engine_step_within(b->prefixes.engine, demand_of(b).n_generating ? SLICE_ROWS : SIZE_MAX, &err);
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
