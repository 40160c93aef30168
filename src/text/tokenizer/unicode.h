// Classes of characters, and normal forms.
#pragma once

#include "text/buffer.h"
#include "text/utf8.h"

// Unicode's White_Space.
static inline bool wf_is_space(int32_t c) {
    if (c < 0x80) return c == ' ' || (c >= '\t' && c <= '\r');
    return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
           c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

// A letter, a mark, a digit, a joiner or a connector such as _.
bool wf_is_word_character(int32_t c);

// The text without the white space at one end.
wf_string wf_strip_left(wf_string text);
wf_string wf_strip_right(wf_string text);

// Steps of normalisation, which apply in this order.
enum {
    WF_COMPOSE = 1,       // NFC
    WF_STRIP_ACCENTS = 2, // NFD, without the non-spacing marks
    WF_LOWERCASE = 4,
};

// Scratch memory and the last result. Starts zeroed.
typedef struct {
    wf_builder result;
    wf_buffer code_points, sorted;
} wf_normalizer;

// Replaces `*text` by its normal form, in linear time. Bytes that are not UTF-8 stay as they are.
weft_status wf_normalize_text(wf_normalizer *n, wf_string *text, unsigned steps, weft_error *err);
void wf_normalizer_clear(wf_normalizer *n);
