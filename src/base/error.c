#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void wf_error_set(weft_error *err, weft_status status, const char *format, ...) {
    if (!err) return;
    err->status = status;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
}

void wf_error_prefix(weft_error *err, const char *format, ...) {
    if (!err) return;
    const weft_error cause = *err;
    char context[sizeof err->message / 2]; // a long path must leave room for the cause
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    wf_error_set(err, cause.status, "%s: %s", context, cause.message);
}
