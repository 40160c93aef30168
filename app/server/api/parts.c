#include "server/api/parts.h"

#include "base/clock.h"

#include <stdlib.h>

enum { SECONDS_BETWEEN_SIGNS = 10 };

typedef struct {
    const weft_reply *choice;
    wf_field_error *error;
    const part_writer *writer;
    void *user;
    part part;
    size_t n_parts, call;
    double last_sign;
} splitter;

static bool close_part(splitter *s) {
    if (s->n_parts == 0) return true;
    // The choice's calls move as they grow.
    if (s->part.kind == PART_CALL) s->part.call = &s->choice->calls[s->call];
    return s->writer->close(s->user, &s->part);
}

static bool hold(splitter *s, const char *text, size_t n_bytes) {
    return wf_held_add(&s->part.text, text, n_bytes, NULL) == WEFT_OK || fail_memory(s->error);
}

static bool open_part(splitter *s, part_kind kind, size_t call_index) {
    TRY(close_part(s));
    part *p = &s->part;
    p->kind = kind;
    p->index = s->n_parts++;
    p->call = kind == PART_CALL ? &s->choice->calls[call_index] : NULL;
    p->first_token = p->piece_token = p->end_token;
    p->text.n_bytes = 0;
    s->call = call_index;
    return hold(s, "", 0) && s->writer->open(s->user, p);
}

static bool add_piece(splitter *s, part_kind kind, const weft_event *e) {
    if (e->n_bytes == 0) return true;
    if (s->n_parts == 0 || s->part.kind != kind) TRY(open_part(s, kind, e->call));
    if (kind == PART_CALL) s->part.call = &s->choice->calls[s->call];
    s->part.piece_token = s->part.end_token;
    s->part.end_token = s->choice->n_tokens;
    return hold(s, e->text, e->n_bytes) && s->writer->add(s->user, &s->part, e->text, e->n_bytes);
}

static bool report_wait(splitter *s, bool is_first) {
    const double now = wf_seconds();
    const bool is_due = is_first || now - s->last_sign >= SECONDS_BETWEEN_SIGNS;
    if (is_due) s->last_sign = now;
    return s->writer->wait(s->user, is_due);
}

static bool split(splitter *s, reply *r) {
    for (bool is_first = true; reply_is_running(r); is_first = false) {
        weft_event e;
        TRY(reply_next(r, &e));
        if (is_first || e.kind == WEFT_EVENT_PROGRESS) TRY(report_wait(s, is_first));
        if (e.kind == WEFT_EVENT_REASONING) TRY(add_piece(s, PART_REASONING, &e));
        if (e.kind == WEFT_EVENT_TEXT) TRY(add_piece(s, PART_ANSWER, &e));
        if (e.kind == WEFT_EVENT_CALL) TRY(open_part(s, PART_CALL, e.call));
        if (e.kind == WEFT_EVENT_ARGUMENTS) TRY(add_piece(s, PART_CALL, &e));
    }
    if (s->n_parts == 0) TRY(open_part(s, PART_ANSWER, 0));
    s->part.is_cut = s->choice->finish == WEFT_FINISH_LENGTH;
    return close_part(s);
}

bool write_parts(reply *r, call *c, const part_writer *writer, void *user) {
    splitter s = {.choice = reply_choice(r, 0), .error = &c->error.cause, .writer = writer, .user = user};
    const bool is_written = split(&s, r);
    free(s.part.text.bytes);
    return is_written;
}
