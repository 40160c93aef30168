#include "text/tokenizer/charsmap.h"

#include "format/bounds.h"
#include "text/tokenizer/vocab.h"
#include "text/utf8.h"

#include <utf8proc.h>

// The blob is the trie's size in bytes, the trie, and the replacements. The trie is darts-clone's: a unit has
// a label in bits 0 to 7, a flag for the end of a key in bit 8, and from bit 10 an offset to its children,
// which bit 9 multiplies by 256. A unit with bit 31 set holds the place of a replacement instead.
#define IS_VALUE (UINT32_C(1) << 31)
enum {
    UNIT_BYTES = 4,
    ENDS_KEY = 1 << 8,
    MAX_KEY_BYTES = 64,     // real keys are under 16; a damaged trie may have a cycle
    MAX_GRAPHEME_BYTES = 5, // a longer one is looked up a character at a time
};

typedef struct {
    size_t n_bytes; // 0 if no key matches
    const char *replacement;
} rule;

static uint32_t read_unit(const uint8_t *bytes) {
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

// Past the end there is nothing that a label or a replacement could match.
static uint32_t unit_at(const wf_charsmap *map, size_t index) {
    return index < map->n_units ? read_unit(map->units + index * UNIT_BYTES) : UINT32_MAX;
}

static size_t offset_of(uint32_t unit) { return (size_t)(unit >> 10) << (unit & 1 << 9 ? 8 : 0); }

// Follows one byte from the node whose children are around `*children`. 0 if there is no such child.
static uint32_t step(const wf_charsmap *map, size_t *children, uint8_t byte) {
    const uint32_t unit = unit_at(map, *children ^ byte);
    if (byte == 0 || (unit & (IS_VALUE | 0xFF)) != byte) return 0;
    *children ^= byte ^ offset_of(unit);
    return unit;
}

// The rule for a start of the text. SentencePiece takes the longest, and `tokenizers` the shortest.
static rule find_rule(const wf_charsmap *map, const char *text, size_t n_bytes) {
    rule found = {0};
    size_t children = offset_of(unit_at(map, 0));
    for (size_t i = 0; i < wf_min(n_bytes, MAX_KEY_BYTES); i++) {
        const uint32_t unit = step(map, &children, (uint8_t)text[i]);
        if (unit == 0) break;
        const size_t place = unit & ENDS_KEY ? unit_at(map, children) & ~IS_VALUE : SIZE_MAX;
        if (place >= map->replacements.n_bytes) continue;
        found = (rule){i + 1, map->replacements.bytes + place};
        if (map->by_grapheme) break;
    }
    return found;
}

static bool is_plain(const wf_charsmap *map, uint8_t byte) {
    size_t children = offset_of(unit_at(map, 0));
    const uint32_t unit = step(map, &children, byte);
    if (unit & ENDS_KEY) return false;
    for (uint8_t next = 1; unit != 0 && next < 0x80; next++)
        if (step(map, &children, next) != 0) return false;
    return true;
}

static weft_status read_blob(wf_charsmap *map, wf_string blob, weft_error *err) {
    const uint8_t *bytes = (const uint8_t *)blob.bytes;
    const size_t trie_bytes = blob.n_bytes > UNIT_BYTES ? read_unit(bytes) : 1;
    if (trie_bytes % UNIT_BYTES != 0 || trie_bytes >= blob.n_bytes - UNIT_BYTES ||
        bytes[blob.n_bytes - 1] != 0)
        return wf_fail(err, WEFT_BAD_MODEL, "'%s' is damaged", WF_CHARSMAP_KEY);
    map->units = bytes + UNIT_BYTES;
    map->n_units = trie_bytes / UNIT_BYTES;
    map->replacements =
        (wf_string){blob.bytes + UNIT_BYTES + trie_bytes, blob.n_bytes - UNIT_BYTES - trie_bytes};
    for (size_t at = 0, length; at < map->replacements.n_bytes; at += length + 1) {
        length = strlen(map->replacements.bytes + at);
        if (length > WF_MAX_REPLACEMENT_BYTES)
            return wf_fail(err, WEFT_BAD_MODEL, "'%s' has a replacement of %zu bytes, and the limit is %d",
                           WF_CHARSMAP_KEY, length, WF_MAX_REPLACEMENT_BYTES);
    }
    return WEFT_OK;
}

weft_status wf_charsmap_load(wf_charsmap *map, const wf_metadata *m, weft_error *err) {
    wf_string blob = {0};
    if (wf_metadata_has(m, WF_CHARSMAP_KEY)) WF_TRY(wf_metadata_bytes(m, WF_CHARSMAP_KEY, &blob, err));
    if (blob.n_bytes > 0) WF_TRY(read_blob(map, blob, err));
    for (size_t byte = 0; byte < WF_COUNT(map->is_plain); byte++)
        map->is_plain[byte] = is_plain(map, (uint8_t)byte);
    return wf_read_optional_flag(&map->by_grapheme, m, WF_BY_GRAPHEME_KEY, err);
}

static void add_replacement(wf_builder *out, rule r) {
    wf_builder_add(out, r.replacement, strlen(r.replacement));
}

// Replaces a start of the text, or copies a character. Returns the bytes that it took.
static size_t add_start(const wf_charsmap *map, wf_builder *out, const char *text, size_t n_bytes) {
    rule r = find_rule(map, text, n_bytes);
    const size_t length = wf_utf8_length(text, n_bytes);
    if (length == 0) r = (rule){1, "\uFFFD"};
    if (r.n_bytes > 0)
        add_replacement(out, r);
    else
        wf_builder_add(out, text, length);
    return r.n_bytes > 0 ? r.n_bytes : length;
}

static size_t grapheme_length(const char *text, size_t n_bytes) {
    wf_character c = wf_utf8_read(text, n_bytes);
    size_t length = c.n_bytes;
    for (utf8proc_int32_t state = 0; length < n_bytes && c.code_point != WF_STRAY_BYTE; length += c.n_bytes) {
        const int32_t previous = c.code_point;
        c = wf_utf8_read(text + length, n_bytes - length);
        if (c.code_point == WF_STRAY_BYTE || utf8proc_grapheme_break_stateful(previous, c.code_point, &state))
            break;
    }
    return length;
}

// In the `tokenizers` package, a rule for the start of a short grapheme replaces all of it.
static size_t add_grapheme(const wf_charsmap *map, wf_builder *out, const char *text, size_t n_bytes) {
    const size_t length = grapheme_length(text, n_bytes);
    const rule whole = length <= MAX_GRAPHEME_BYTES ? find_rule(map, text, length) : (rule){0};
    if (whole.n_bytes > 0) add_replacement(out, whole);
    for (size_t at = 0; whole.n_bytes == 0 && at < length;)
        at += add_start(map, out, text + at, wf_utf8_read(text + at, length - at).n_bytes);
    return length;
}

static size_t plain_length(const wf_charsmap *map, const char *text, size_t n_bytes) {
    const uint8_t *s = (const uint8_t *)text;
    size_t n = 0;
    while (n + 1 < n_bytes && (s[n] | s[n + 1]) < 0x80 && map->is_plain[s[n]] && s[n] != '\r') n++;
    return n;
}

weft_status wf_charsmap_apply(const wf_charsmap *map, wf_builder *out, wf_string *text, weft_error *err) {
    for (size_t at = 0; at < text->n_bytes;) {
        const size_t n_plain = plain_length(map, text->bytes + at, text->n_bytes - at);
        wf_builder_add(out, text->bytes + at, n_plain);
        at += n_plain;
        at += (map->by_grapheme ? add_grapheme : add_start)(map, out, text->bytes + at, text->n_bytes - at);
    }
    return wf_builder_take(text, out, err);
}
