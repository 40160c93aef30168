#include "text/grammar/outline.h"

#include "text/grammar/scan.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct wf_known_hash {
    uint64_t hash;
    uint32_t previous; // in the same bucket, counting from 1
} known_hash;

// These lie beside the bytes of a string, in hashes.
enum { STRING = 256, STRING_END, NUMBER, NAME, ITEM, CONTAINER };

static uint64_t mix(uint64_t a, uint64_t b) {
    a = (a ^ a >> 31) * 0xBF58476D1CE4E5B9 + b + 1;
    a = (a ^ a >> 29) * 0x94D049BB133111EB;
    return a ^ a >> 32;
}

static uint32_t *bucket_of(const wf_outline_store *s, uint64_t hash) {
    return &s->buckets.at[hash % s->buckets.n];
}

static void link_hash(wf_outline_store *s, uint32_t i) {
    uint32_t *bucket = bucket_of(s, s->hashes.at[i].hash);
    s->hashes.at[i].previous = *bucket;
    *bucket = i + 1;
}

// Returns whether it is new.
static bool remember(wf_outline_store *s, uint64_t hash) {
    if (s->hashes.n >= s->buckets.n) {
        const size_t n = wf_max(256, 4 * s->buckets.n);
        WF_RESERVE(s->arena, &s->buckets, n);
        memset(s->buckets.at, 0, n * sizeof *s->buckets.at);
        s->buckets.n = n;
        for (uint32_t i = 0; i < s->hashes.n; i++) link_hash(s, i);
    }
    for (uint32_t i = *bucket_of(s, hash); i; i = s->hashes.at[i - 1].previous)
        if (s->hashes.at[i - 1].hash == hash) return false;
    WF_PUSH(s->arena, &s->hashes, (known_hash){.hash = hash});
    link_hash(s, (uint32_t)s->hashes.n - 1);
    return true;
}

static void cut_back(wf_outline_store *s, const wf_outline *o) {
    s->frames.n = o->n_frames;
    for (; s->hashes.n > o->n_hashes; s->hashes.n--) {
        const known_hash *last = &s->hashes.at[s->hashes.n - 1];
        *bucket_of(s, last->hash) = last->previous;
    }
}

static bool is_set(const wf_frame *f) { return f->is_distinct && !f->is_object; }
// Sets that nest deeper share the last bit, which only the end of an item clears.
static uint64_t bit_of(const wf_frame *f) { return UINT64_C(1) << wf_min(f->n_sets - 1, 63); }

static void add_atom(wf_outline *o, wf_outline_store *s, uint64_t atom) {
    for (const wf_frame *f = &o->top; f->n_sets > 0; f = &s->frames.at[f->parent - 1]) {
        wf_spend(s->arena->job, 1);
        if (is_set(f) && remember(s, mix(f->id, atom)) && f->n_sets < 64) o->stale_sets &= ~bit_of(f);
        atom = mix(atom, f->step);
        if (!f->parent) break;
    }
}

// `hash` stands for the whole value.
static bool end_value(wf_outline *o, wf_outline_store *s, uint64_t hash) {
    add_atom(o, s, hash);
    o->top.sum += mix(hash, o->top.step);
    if (!is_set(&o->top)) return true;
    o->stale_sets &= ~bit_of(&o->top);
    return remember(s, mix(mix(o->top.id, ITEM), hash));
}

static void add_string_byte(wf_outline *o, wf_outline_store *s, uint32_t byte) {
    o->hash = mix(o->hash, byte);
    add_atom(o, s, o->hash);
    if (o->top.awaits_name && o->top.is_distinct && remember(s, mix(o->top.id, o->hash)))
        o->is_name_stale = false;
}

static bool end_string(wf_outline *o, wf_outline_store *s) {
    o->quoting = NULL;
    if (!o->top.awaits_name) return end_value(o, s, mix(o->hash, STRING_END));
    o->top.awaits_name = o->is_name_stale = false;
    o->top.step = o->hash;
    add_atom(o, s, NAME);
    return !o->top.is_distinct || remember(s, mix(mix(o->top.id, NAME), o->hash));
}

// Takes the escape that is held, if it is whole.
static void read_escape(wf_outline *o, wf_outline_store *s) {
    static const char LETTERS[] = "bfnrt", MEANINGS[] = "\b\f\n\r\t";
    const char *letter = strchr(LETTERS, o->held[1]), *at = o->held;
    uint32_t c = (uint8_t)(letter ? MEANINGS[letter - LETTERS] : o->held[1]), low;
    if (wf_scan(&at, "\\u") && !wf_scan_hex(&at, 4, &c)) return;
    if (c >> 10 == 0xD800 >> 10) {
        if (!wf_scan(&at, "\\u") || !wf_scan_hex(&at, 4, &low)) return;
        c = 0x10000 + ((c & 1023) << 10 | (low & 1023));
    }
    o->n_held = 0;
    const unsigned length = c < 0x80 ? 1 : c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;
    for (unsigned place = length; place-- > 0;)
        add_string_byte(
            o, s, wf_utf8_byte(place + 1 == length ? c >> 6 * place : c >> 6 * place & 63, place, length));
}

static bool hold(wf_outline *o, char byte) {
    if (o->n_held + 1u == sizeof o->held) return false;
    o->held[o->n_held++] = byte;
    o->held[o->n_held] = '\0';
    return true;
}

// In a tagged style, what looked like a set may prove to be a string.
static bool leave(wf_outline *o) {
    *o = (wf_outline){.n_opened = o->n_opened};
    return true;
}

static bool in_string(wf_outline *o, wf_outline_store *s, char byte) {
    const wf_quoting *q = o->quoting;
    if (wf_has_escapes(q) && !q->is_lax && (uint8_t)byte < ' ') return leave(o);
    if (o->n_held > 0 || (byte == '\\' && wf_has_escapes(q))) {
        if (!hold(o, byte)) return leave(o);
        if (o->n_held > 1) read_escape(o, s);
        return true;
    }
    if (byte != q->mark[o->n_mark_bytes]) {
        for (size_t i = 0; i < o->n_mark_bytes; i++) add_string_byte(o, s, (uint8_t)q->mark[i]);
        o->n_mark_bytes = 0;
    }
    if (!byte || byte != q->mark[o->n_mark_bytes]) {
        add_string_byte(o, s, (uint8_t)byte);
        return true;
    }
    if (q->mark[++o->n_mark_bytes]) return true;
    const bool ends = !o->is_opening;
    o->n_mark_bytes = 0;
    o->is_opening = false;
    return !ends || end_string(o, s);
}

static uint64_t hash_of_scalar(const char *text) {
    if (wf_is_letter(*text)) return (uint8_t)(*text | 32); // True is true, and None is null
    const double x = strtod(text, NULL) + 0.0;             // -0 becomes 0
    uint64_t hash;
    memcpy(&hash, &x, sizeof hash);
    // A long integer may be one that no double is.
    char exact[48];
    if (strlen(text) > 15 && !strpbrk(text, ".eE") && snprintf(exact, sizeof exact, "%.0f", x) > 0 &&
        strcmp(exact, text) != 0)
        for (; *text; text++) hash = mix(hash, (uint8_t)*text);
    return mix(hash, NUMBER);
}

static void open_container(wf_outline *o, wf_outline_store *s, bool is_object, const wf_style *style) {
    if (o->top.style) WF_PUSH(s->arena, &s->frames, o->top);
    // Within a set, a name that came twice would make equal items look different.
    const bool is_distinct = style || (is_object && o->top.n_sets > 0);
    o->top = (wf_frame){.style = style ? style : &WF_STYLES[o->top.style->inner],
                        .id = mix(++o->n_opened, CONTAINER),
                        .parent = o->top.style ? (uint32_t)s->frames.n : 0,
                        .n_sets = o->top.n_sets + (style && !is_object),
                        .is_object = is_object,
                        .is_distinct = is_distinct,
                        .awaits_name = is_object};
}

static bool close_container(wf_outline *o, wf_outline_store *s) {
    if (!o->top.parent) return leave(o);
    const uint64_t hash = mix(o->top.sum, CONTAINER + o->top.is_object);
    o->top = s->frames.at[o->top.parent - 1];
    return end_value(o, s, hash);
}

static bool begin_string(wf_outline *o, wf_outline_store *s, char byte) {
    const wf_style *style = &WF_STYLES[o->top.awaits_name ? o->top.style->keys : o->top.style->inner];
    for (const wf_quoting_id *id = style->quotings; *id; id++) {
        const wf_quoting *q = &WF_QUOTINGS[*id];
        if (q->lacks ? !wf_name_may_have(q, byte) : byte != *q->mark) continue;
        o->quoting = q;
        o->hash = STRING;
        o->is_opening = !q->lacks;
        return in_string(o, s, byte);
    }
    return false;
}

static bool is_in_scalars(char byte) {
    return wf_is_letter(byte) || wf_is_digit(byte) || (byte && strchr("+-.", byte));
}

static bool read_byte(wf_outline *o, wf_outline_store *s, char byte, const wf_style *style) {
    const wf_quoting *q = o->quoting;
    if (q && (!q->lacks || wf_name_may_have(q, byte))) return in_string(o, s, byte);
    if (q && !end_string(o, s)) return false;
    if (o->n_held > 0 && !is_in_scalars(byte)) {
        o->n_held = 0;
        if (o->top.n_sets > 0 && !end_value(o, s, hash_of_scalar(o->held))) return false;
    }
    if (wf_is_opener(byte)) {
        open_container(o, s, byte != '[', style);
    } else if (byte == ']' || byte == '}' || byte == ')') {
        return close_container(o, s);
    } else if (byte == ',') {
        o->top.step = o->top.is_object ? 0 : o->top.step + 1;
        o->top.awaits_name = o->top.is_object;
        o->is_name_stale = o->top.is_object && o->top.is_distinct;
        if (is_set(&o->top)) o->stale_sets |= bit_of(&o->top);
    } else if (!(byte && strchr(":= \t\r\n", byte)) && !begin_string(o, s, byte)) {
        return is_in_scalars(byte) ? hold(o, byte) || o->top.n_sets == 0 : leave(o);
    }
    return true;
}

bool wf_outline_read(wf_outline *o, wf_outline_store *store, char byte, const wf_style *style) {
    if (!o->top.style && !style) return true;
    cut_back(store, o);
    const bool is_ok = read_byte(o, store, byte, style);
    o->n_frames = store->frames.n;
    o->n_hashes = store->hashes.n;

    return is_ok;
}
