// Messages that quote a template or a grammar.
#pragma once

#include "base/error.h"
#include "text/utf8.h"

#include <string.h>

// Drops what is left of characters that were cut to fit. Returns `status`, and does nothing if that is
// WEFT_OK.
static inline weft_status wf_mend_message(weft_status status, weft_error *err) {
    if (status == WEFT_OK || !err) return status;
    for (char *at = err->message; *(at += wf_utf8_valid_prefix(at, strlen(at)));)
        memmove(at, at + 1, strlen(at));
    return status;
}
