// Large texts from small patterns.
#pragma once

#include "text/buffer.h"

#include <stdio.h>

// Five parts, of which the second and the fourth come many times. In those, @ is the number of the time.
typedef const char *pattern[5];

// The caller frees the text.
static inline char *expand(const pattern parts, size_t n_times) {
    wf_builder text = {0};
    for (size_t part = 0; part < 5 && parts[part]; part++)
        for (size_t time = 0; time < (part % 2 ? n_times : 1); time++)
            for (const char *at = parts[part]; *at;) {
                const size_t n_plain = strcspn(at, "@");
                char number[24];
                wf_builder_add(&text, at, n_plain);
                at += n_plain;
                if (*at)
                    wf_builder_add(&text, number, (size_t)snprintf(number, sizeof number, "%zu", time)), at++;
            }
    wf_builder_add(&text, "", 1);
    return text.buffer.data;
}
