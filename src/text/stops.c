#include "text/stops.h"

#include "text/utf8.h"

static const char REPLACEMENT[] = "\xEF\xBF\xBD"; // U+FFFD

// Looking after each character makes the result the same wherever tokens end. Of the stop strings that one
// character completes, the longest wins.
static weft_status add_character(wf_stops *s, const char *bytes, size_t n_bytes, weft_error *err) {
    if (s->met) return WEFT_OK;
    wf_held_text *held = &s->held;
    WF_TRY(wf_held_add(held, bytes, n_bytes, err));
    size_t n_longest = 0;
    for (size_t i = 0; i < s->n_strings; i++) {
        const size_t n = strlen(s->strings[i]);
        if (n <= n_longest || n > held->n_bytes || !wf_held_agrees(held, held->n_bytes - n, s->strings[i]))
            continue;
        s->met = s->strings[i];
        n_longest = n;
    }
    held->bytes[held->n_bytes -= n_longest] = '\0';
    return WEFT_OK;
}

// One U+FFFD stands for the longest start of a character, as Unicode advises.
static weft_status replace_partial(wf_stops *s, weft_error *err) {
    s->n_partial = 0;
    return add_character(s, REPLACEMENT, strlen(REPLACEMENT), err);
}

static weft_status add_byte(wf_stops *s, char byte, weft_error *err) {
    s->partial[s->n_partial] = byte;
    const size_t n = ++s->n_partial;
    if (wf_utf8_length(s->partial, n) == n) {
        s->n_partial = 0;
        return add_character(s, s->partial, n, err);
    }
    if (n < sizeof s->partial && wf_utf8_is_incomplete(s->partial, n)) return WEFT_OK;
    WF_TRY(replace_partial(s, err));
    return n > 1 ? add_byte(s, byte, err) : WEFT_OK;
}

static size_t first_possible_stop(const wf_stops *s) {
    for (size_t at = 0; at < s->held.n_bytes; at++)
        for (size_t i = 0; i < s->n_strings; i++)
            if (*s->strings[i] && wf_held_agrees(&s->held, at, s->strings[i])) return at;
    return s->held.n_bytes;
}

weft_status wf_stops_add(wf_stops *s, const char *bytes, size_t n_bytes, bool is_last, size_t *n_decided,
                         weft_error *err) {
    for (size_t i = 0; i < n_bytes; i++) WF_TRY(add_byte(s, bytes[i], err));
    if (is_last && s->n_partial) WF_TRY(replace_partial(s, err));
    *n_decided = is_last || s->met ? s->held.n_bytes : first_possible_stop(s);
    return WEFT_OK;
}
