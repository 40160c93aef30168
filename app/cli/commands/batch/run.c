// Runs a batch. The server's handlers block, so each line that is under way has a thread.
#include "cli/commands/batch/batch.h"

#include "base/thread.h"
#include "base/wait.h"
#include "cli/commands/batch/progress.h"
#include "cli/commands/batch/window.h"
#include "cli/commands/serve/serving.h"
#include "cli/terminal/terminal.h"
#include "server/http/json_memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NOTED_FAILURES = 10 };
static const double REDRAW_SECONDS = 0.2;

typedef struct {
    struct batch *batch;
    exchange *exchange;
    pthread_t thread;
} worker;

typedef struct batch {
    const settings *settings;
    serving *serving;
    batch_input input;
    batch_output output;
    fingerprints fingerprints;
    pthread_rwlock_t running; // held for writing by a line that runs alone

    pthread_mutex_t lock; // for all below, and for what the window points to
    pthread_cond_t has_line, has_ended;
    window window;
    weft_error error; // the first that stopped the run
    size_t n_noted_failures;
} batch;

// The workers

static bool goes_on(const batch *b) { return b->error.status == WEFT_OK && !window_is_finished(&b->window); }

typedef struct {
    char *result;
    int status;
    api_error error;
} outcome;

static outcome attempt(const worker *w, const batch_line *line, bool is_alone) {
    batch *b = w->batch;
    const server_state *server = serving_state(b->serving);
    call c = {.server = server, .exchange = w->exchange, .query = "", .memory.all = server->reserved};
    // A template that shows the date then shows the same one throughout.
    const char *pinned = getenv("SOURCE_DATE_EPOCH");
    if (!pinned || !*pinned) c.time = b->output.started;
    int status;
    (is_alone ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&b->running);
    char *result = line_answer(&status, line, b->output.started, &c);
    pthread_rwlock_unlock(&b->running);
    return (outcome){result, status, c.error};
}

// A line must not fail for good because the others had taken the memory.
static outcome answer(const worker *w, const batch_line *line) {
    const outcome first = attempt(w, line, false);
    if (first.result && first.status < STATUS_INTERNAL) return first;
    free(first.result);
    return attempt(w, line, true);
}

// Takes over the result.
static weft_status record(batch *b, window_slot *slot, const outcome *o, weft_error *err) {
    if (!o->result) return wf_fail_memory(err, "writing a result");
    if (o->status >= STATUS_INTERNAL && fingerprint_check(&b->fingerprints, &slot->line, err) != WEFT_OK) {
        free(o->result);
        return err->status;
    }
    if (o->status != STATUS_OK && b->n_noted_failures++ < MAX_NOTED_FAILURES)
        note("%s: line %zu: %s", b->input.path, slot->line.number, o->error.cause.message);
    return window_put(&b->window, slot, o->result, err);
}

static void *work(void *user) {
    const worker *w = user;
    batch *b = w->batch;
    pthread_mutex_lock(&b->lock);
    while (goes_on(b)) {
        window_slot *slot = window_take(&b->window);
        if (!slot) {
            pthread_cond_wait(&b->has_line, &b->lock);
            continue;
        }
        pthread_cond_signal(&b->has_line); // there may be a line for one more
        pthread_mutex_unlock(&b->lock);
        const outcome o = answer(w, &slot->line);
        pthread_mutex_lock(&b->lock);
        if (goes_on(b))
            b->error.status = record(b, slot, &o, &b->error);
        else
            free(o.result);
    }
    pthread_cond_signal(&b->has_ended);
    pthread_mutex_unlock(&b->lock);
    return NULL;
}

static weft_status start_worker(worker *w, batch *b, weft_error *err) {
    *w = (worker){.batch = b, .exchange = exchange_new_local()};
    const int code = w->exchange ? wf_start_thread(&w->thread, work, w) : ENOMEM;
    if (code == 0) return WEFT_OK;
    exchange_free(w->exchange);
    return wf_fail(err, WEFT_NO_MEMORY, "cannot start a thread: %s; try a smaller -np", strerror(code));
}

static weft_status answer_lines(batch *b, weft_error *err) {
    // With a few more than can run, the next prompts are ready when replies end.
    const size_t n_wanted = wf_min(b->settings->serve.n_parallel * 5 / 4 + 1, b->input.n_lines + 1);
    worker *workers = calloc(n_wanted, sizeof *workers);
    if (!workers) return wf_fail_memory(err, "starting the batch");
    batch_progress progress = progress_start(b->input.n_lines, b->window.n_answered);
    size_t n_workers = 0;
    pthread_mutex_lock(&b->lock);
    while (n_workers < n_wanted && start_worker(&workers[n_workers], b, &b->error) == WEFT_OK) n_workers++;
    while (goes_on(b)) {
        progress_show(&progress, b->window.n_answered);
        wf_wait_for(&b->has_ended, &b->lock, REDRAW_SECONDS);
    }
    pthread_cond_broadcast(&b->has_line);
    pthread_mutex_unlock(&b->lock);
    for (size_t i = 0; i < n_workers; i++) exchange_cancel(workers[i].exchange);
    for (size_t i = 0; i < n_workers; i++) {
        pthread_join(workers[i].thread, NULL);
        exchange_free(workers[i].exchange);
    }
    free(workers);
    if (b->error.status != WEFT_OK)
        return wf_fail(err, b->error.status, "%.900s; the answers so far are kept", b->error.message);
    WF_TRY(output_finish(&b->output, err));
    progress_finish(&progress);
    return WEFT_OK;
}

// The command

static weft_status read_shard(shard *out, const char *text, weft_error *err) {
    char *slash, *end = NULL;
    const long index = strtol(text, &slash, 10), count = *slash == '/' ? strtol(slash + 1, &end, 10) : 0;
    *out = (shard){(size_t)index, (size_t)count};
    if (end && !*end && index >= 1 && index <= count && count <= INT32_MAX) return WEFT_OK;
    return usage_error(err, "--shard takes I/N with I from 1 to N, such as 2/8, and not '%s'", text);
}

static weft_status run(batch *b, const char *from, weft_error *err) {
    const settings *s = b->settings;
    const char *to = s->batch.output;
    if (!to) return usage_error(err, "name the file for the answers with -o");
    if (wf_same_file(from, to))
        return usage_error(err, "%s: writing here would replace the input; choose another name", to);
    shard part;
    WF_TRY(read_shard(&part, s->batch.shard, err));
    WF_TRY(input_open(&b->input, from, part, err));
    WF_TRY(output_open(&b->output, to, err));
    json_memory_install(malloc);
    WF_TRY(serving_open(&b->serving, s, err));
    WF_TRY(fingerprints_open(&b->fingerprints, s, serving_state(b->serving), err));
    b->window.input = &b->input;
    b->window.output = &b->output;
    b->window.fingerprints = &b->fingerprints;
    WF_TRY(window_open(&b->window, err));
    if (!b->output.started) b->output.started = time(NULL);
    return answer_lines(b, err);
}

weft_status run_batch(const settings *s, weft_error *err) {
    settings served = *s;
    served.n_operands = 0; // or the input would be taken for the model
    batch b = {.settings = &served,
               .running = PTHREAD_RWLOCK_INITIALIZER,
               .lock = PTHREAD_MUTEX_INITIALIZER,
               .has_line = PTHREAD_COND_INITIALIZER,
               .has_ended = PTHREAD_COND_INITIALIZER};
    const weft_status status = run(&b, s->operands[0], err);
    window_close(&b.window);
    fingerprints_close(&b.fingerprints);
    serving_free(b.serving);
    output_close(&b.output);
    input_close(&b.input);
    if (status != WEFT_OK || b.output.n_failed == 0) return status;
    note("error: %zu of %zu lines failed; each has its `error` in '%s'", b.output.n_failed, b.output.n_lines,
         b.output.path);
    exit(EXIT_FAILED_LINES);
}
