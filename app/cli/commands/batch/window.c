#include "cli/commands/batch/window.h"

#include "base/size.h"

#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_LINES = 4096,
    WINDOW_BYTES = 64 << 20, // of requests, and again of results
    PREFIX_STEP = 128,       // a smaller gain is not worth leaving the input's order for
    STALE_PENDING_BYTES = 1 << 20,
};

static window_slot *slot_at(window *w, size_t index) { return &w->slots[index % WINDOW_LINES]; }

// Reading

static weft_status read_line(window *w, weft_error *err) {
    input_line read;
    WF_TRY(input_next(w->input, &read, err));
    w->is_read = read.number == 0;
    if (w->is_read) return WEFT_OK;
    batch_line *line = &slot_at(w, w->end++)->line;
    const weft_status status = line_parse(line, &read, w->fingerprints->settings->seed.given, err);
    free(read.text.bytes);
    WF_TRY(status);
    w->n_request_bytes += line->n_body_bytes;
    return fingerprint_line(w->fingerprints, line, err);
}

static weft_status fill(window *w, weft_error *err) {
    while (!w->is_read && w->end - w->first < WINDOW_LINES && w->n_request_bytes < WINDOW_BYTES)
        WF_TRY(read_line(w, err));
    return WEFT_OK;
}

static void drop_first(window *w) {
    window_slot *slot = slot_at(w, w->first++);
    w->n_request_bytes -= slot->line.n_body_bytes;
    w->n_result_bytes -= slot->result ? strlen(slot->result) : 0;
    line_free(&slot->line);
    free(slot->result);
    *slot = (window_slot){0};
}

// Writing

static void keep_result(window *w, window_slot *slot, char *result) {
    slot->has_started = true;
    slot->result = result;
    w->n_result_bytes += strlen(result);
    w->n_answered++;
}

static weft_status rewrite_pending(window *w, weft_error *err) {
    WF_TRY(pending_clear(w->output, err));
    for (size_t i = w->first; i < w->end; i++)
        if (slot_at(w, i)->result) WF_TRY(pending_write(w->output, slot_at(w, i)->result, err));
    return WEFT_OK;
}

static weft_status write_ready(window *w, weft_error *err) {
    for (; w->first < w->end && slot_at(w, w->first)->result; drop_first(w))
        WF_TRY(output_write(w->output, slot_at(w, w->first)->result, err));
    return fill(w, err);
}

weft_status window_put(window *w, window_slot *slot, char *result, weft_error *err) {
    keep_result(w, slot, result);
    if (slot != slot_at(w, w->first)) return pending_write(w->output, result, err);
    WF_TRY(write_ready(w, err));
    const bool is_stale = w->output->n_pending_bytes > 2 * w->n_result_bytes + STALE_PENDING_BYTES;
    return is_stale ? rewrite_pending(w, err) : WEFT_OK;
}

// Resuming

static bool adopt_pending(void *user, const result_head *head, char *result) {
    window *w = user;
    size_t i = w->first;
    while (i < w->end && slot_at(w, i)->line.number != head->number) i++;
    window_slot *slot = slot_at(w, i);
    if (i == w->end || slot->result || slot->line.digest != head->digest ||
        slot->line.fingerprint != head->fingerprint)
        return false;
    keep_result(w, slot, result);
    w->output->started = head->started;
    return true;
}

weft_status window_open(window *w, weft_error *err) {
    if (!(w->slots = calloc(WINDOW_LINES, sizeof *w->slots)))
        return wf_fail_memory(err, "starting the batch");
    for (bool is_done = true; is_done;) {
        WF_TRY(read_line(w, err));
        WF_TRY(output_check(w->output, w->is_read ? NULL : &slot_at(w, w->first)->line, &is_done, err));
        if (is_done) drop_first(w);
    }
    w->n_answered = w->output->n_lines;
    WF_TRY(fill(w, err));
    pending_read(w->output, adopt_pending, w);
    WF_TRY(write_ready(w, err));
    return rewrite_pending(w, err);
}

void window_close(window *w) {
    while (w->first < w->end) drop_first(w);
    free(w->slots);
    free(w->last_prompt);
}

// Choosing

// A line for another model, whose fingerprint differs, may cost a load.
static size_t closeness(const window *w, const batch_line *line, size_t n_last) {
    if (line->problem) return SIZE_MAX;
    if (line->fingerprint != w->last_fingerprint) return 0;
    const size_t n_most = wf_min(n_last, line->n_prompt_bytes);
    size_t n = 0;
    while (n + PREFIX_STEP <= n_most && memcmp(line->prompt + n, w->last_prompt + n, PREFIX_STEP) == 0)
        n += PREFIX_STEP;
    return 1 + n;
}

// The earliest of the lines that are closest to the one before. No line waits for good, since the window
// cannot move past it.
window_slot *window_take(window *w) {
    const size_t end = w->n_result_bytes < WINDOW_BYTES ? w->end : wf_min(w->first + 1, w->end);
    const size_t n_last = w->last_prompt ? strlen(w->last_prompt) : 0,
                 most = 1 + n_last - n_last % PREFIX_STEP;
    window_slot *best = NULL;
    size_t best_closeness = 0;
    for (size_t i = w->first; i < end && best_closeness < most; i++) {
        window_slot *slot = slot_at(w, i);
        const size_t own = slot->has_started ? 0 : closeness(w, &slot->line, n_last);
        if (slot->has_started || (best && own <= best_closeness)) continue;
        best = slot;
        best_closeness = own;
    }
    if (!best) return NULL;
    best->has_started = true;
    if (best->line.problem) return best;
    free(w->last_prompt);
    w->last_prompt = best->line.prompt;
    w->last_fingerprint = best->line.fingerprint;
    best->line.prompt = NULL;
    return best;
}
