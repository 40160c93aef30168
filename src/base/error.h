// Errors: a code for programs, and a message that names the cause for people.
#pragma once

#include "weft.h"

#define WF_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

void wf_error_set(weft_error *err, weft_status status, const char *format, ...) WF_PRINTF(3);
// Puts "CONTEXT: " before the message, for a caller that knows which file or tensor it is about.
void wf_error_prefix(weft_error *err, const char *format, ...) WF_PRINTF(2);

// Fills `err`, which may be NULL, and yields `status`. A macro, so that analysers see the value.
#define wf_fail(err, status, ...) (wf_error_set(err, status, __VA_ARGS__), (status))
#define wf_fail_memory(err, doing) wf_fail(err, WEFT_NO_MEMORY, "out of memory %s", doing)

// Returns a failed status to the caller.
#define WF_TRY(call)                                                                                         \
    do {                                                                                                     \
        const weft_status wf_try_status = (call);                                                            \
        if (wf_try_status != WEFT_OK) return wf_try_status;                                                  \
    } while (0)
