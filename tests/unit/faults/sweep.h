// Runs a scenario again and again, with each of its allocations failing in turn: once alone, and once with
// all that follow. A call must then give WEFT_NO_MEMORY and a message, or succeed. Either way the scenario
// must end with the results of an undisturbed run, and with no more blocks, mappings or open files than
// before.
//
// By default only the first allocation at each call stack fails. WEFT_FAIL_EACH=1 takes them all.
#pragma once

#include "base/size.h"
#include "chat/stream.h"
#include "engine/inspect.h"
#include "engine/prompts/digest.h"
#include "format/file.h"
#include "format/json/json.h"
#include "unit.h"

extern weft_error err;

// `input` names the run in reports, and is handed to `scenario`.
void sweep(void (*scenario)(const char *input), const char *input);
// Takes all allocations in any case.
void sweep_all(void (*scenario)(const char *input), const char *input);
void print_totals(void);

// Allocations fail only within these two. After a failure, the first makes its call again, which must
// succeed.
#define STEP(call)                                                                                           \
    while (begin_call(), has_failed(call, #call)) continue
// After this one fails, the scenario only cleans up.
#define SURVIVES(call) (begin_call(), !gives_up(call, #call))

void begin_call(void);
bool has_failed(weft_status status, const char *call);
bool gives_up(weft_status status, const char *call);

// Adds to the scenario's results.
void record(const void *bytes, size_t n_bytes);
void record_file(const char *path);
// A weft_text_fn that records the same however the text is cut.
void record_text(void *user, weft_text_kind kind, const char *text, size_t n_bytes);
