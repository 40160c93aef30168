// Small steps of parsing. The text is valid UTF-8 and ends in a zero byte. What is read moves `*at` on.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// No upper bound on a count. Larger counts than can ever be reached become one less.
#define WF_UNBOUNDED UINT32_MAX

static inline bool wf_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool wf_is_letter(char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; }

// The byte for `bits` of a character of `length` bytes, with `place` more bytes to follow.
static inline uint32_t wf_utf8_byte(uint32_t bits, unsigned place, unsigned length) {
    return length == 1 ? bits : bits | (place + 1 == length ? 0xF00 >> length & 0xFF : 0x80);
}

static inline bool wf_scan(const char **at, const char *expected) {
    const size_t n = strlen(expected);
    if (strncmp(*at, expected, n) != 0) return false;
    *at += n;
    return true;
}

static inline uint32_t wf_scan_char(const char **at) {
    const uint8_t lead = (uint8_t)(*at)[0];
    const unsigned length = lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    uint32_t c = length == 1 ? lead : lead & 0x7Fu >> length;
    for (unsigned i = 1; i < length; i++) c = c << 6 | ((*at)[i] & 63);
    *at += length;
    return c;
}

static inline bool wf_scan_hex(const char **at, size_t n_digits, uint32_t *value) {
    if (strspn(*at, "0123456789abcdefABCDEF") < n_digits) return false;
    for (*value = 0; n_digits-- > 0; ++*at)
        *value = *value << 4 | (wf_is_digit(**at) ? **at - '0' : (**at | 32) - 'a' + 10);
    return true;
}

static inline bool wf_scan_count(const char **at, uint32_t *count) {
    if (!wf_is_digit(**at)) return false;
    for (*count = 0; wf_is_digit(**at); ++*at) {
        const uint64_t longer = *count * UINT64_C(10) + (uint64_t)(**at - '0');
        *count = longer < WF_UNBOUNDED ? (uint32_t)longer : WF_UNBOUNDED - 1;
    }
    return true;
}

// One of * + ? {m} {m,} {m,n} {,n}, with any of `spaces` allowed between the braces.
static inline bool wf_scan_repeat(const char **at, const char *spaces, uint32_t *min, uint32_t *max) {
    *min = **at == '+';
    *max = **at == '?' ? 1 : WF_UNBOUNDED;
    if (wf_scan(at, "*") || wf_scan(at, "+") || wf_scan(at, "?")) return true;
    const char *p = *at;
    if (!wf_scan(&p, "{")) return false;
    p += strspn(p, spaces);
    bool has_count = wf_scan_count(&p, min);
    p += strspn(p, spaces);
    if (wf_scan(&p, ",")) {
        p += strspn(p, spaces);
        has_count |= wf_scan_count(&p, max);
        p += strspn(p, spaces);
    } else {
        *max = *min;
    }
    if (!has_count || !wf_scan(&p, "}")) return false;
    *at = p;
    return true;
}
