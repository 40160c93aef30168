// Reading UTF-8.
#pragma once

#include "weft.h"

#include <string.h>

// The length of the character that starts `text`, or 0 if it is not well formed. `n_bytes` is at least 1.
static inline size_t wf_utf8_length(const char *text, size_t n_bytes) {
    const uint8_t *s = (const uint8_t *)text;
    if (s[0] < 0x80) return 1;
    const size_t length = s[0] < 0xE0 ? 2 : s[0] < 0xF0 ? 3 : 4;
    if (s[0] < 0xC2 || s[0] > 0xF4 || n_bytes < length) return 0;
    // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
    const uint8_t low = s[0] == 0xE0 ? 0xA0 : s[0] == 0xF0 ? 0x90 : 0x80;
    const uint8_t high = s[0] == 0xED ? 0x9F : s[0] == 0xF4 ? 0x8F : 0xBF;
    if (s[1] < low || s[1] > high) return 0;
    for (size_t i = 2; i < length; i++)
        if ((s[i] & 0xC0) != 0x80) return 0;
    return length;
}

// The length of the longest well-formed prefix.
static inline size_t wf_utf8_valid_prefix(const char *text, size_t n_bytes) {
    size_t at = 0;
    while (at < n_bytes) {
        const size_t length = wf_utf8_length(text + at, n_bytes - at);
        if (length == 0) break;
        at += length;
    }
    return at;
}

enum { WF_STRAY_BYTE = -1 };

typedef struct {
    int32_t code_point; // or WF_STRAY_BYTE, for one byte that is not UTF-8
    uint32_t n_bytes;
} wf_character;

// The character that starts `text`. `n_bytes` is at least 1.
static inline wf_character wf_utf8_read(const char *text, size_t n_bytes) {
    const uint8_t *s = (const uint8_t *)text;
    if (s[0] < 0x80) return (wf_character){s[0], 1};
    const size_t length = wf_utf8_length(text, n_bytes);
    if (length == 0) return (wf_character){WF_STRAY_BYTE, 1};
    int32_t code_point = s[0] & (0x7F >> length);
    for (size_t i = 1; i < length; i++) code_point = code_point << 6 | (s[i] & 0x3F);
    return (wf_character){code_point, (uint32_t)length};
}

// The character that ends the `n_bytes` at `text`, which are at least 1.
static inline wf_character wf_utf8_read_last(const char *text, size_t n_bytes) {
    size_t length = 1;
    while (length < 4 && length < n_bytes && ((uint8_t)text[n_bytes - length] & 0xC0) == 0x80) length++;
    const wf_character c = wf_utf8_read(text + n_bytes - length, length);
    return c.n_bytes == length ? c : (wf_character){WF_STRAY_BYTE, 1};
}

// Whether more bytes could make these, fewer than four, the start of one well-formed character.
static inline bool wf_utf8_is_incomplete(const char *text, size_t n_bytes) {
    uint8_t low[4] = {0x80, 0x80, 0x80, 0x80}, high[4] = {0xBF, 0xBF, 0xBF, 0xBF};
    for (size_t i = 0; i < n_bytes; i++) low[i] = high[i] = (uint8_t)text[i];
    return wf_utf8_length((char *)low, 4) > n_bytes || wf_utf8_length((char *)high, 4) > n_bytes;
}

// For a message that quotes a text: drops what is left of characters that were cut to fit. Returns `status`,
// and does nothing if that is WEFT_OK.
static inline weft_status wf_mend_message(weft_status status, weft_error *err) {
    if (status == WEFT_OK || !err) return status;
    for (char *at = err->message; *(at += wf_utf8_valid_prefix(at, strlen(at)));)
        memmove(at, at + 1, strlen(at));
    return status;
}
