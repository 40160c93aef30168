// A finished test as a JSON object, under llama-bench's keys. Every output format is written from it.
#pragma once

#include "cli/commands/bench/runner.h"
#include "cli/commands/bench/statistics.h"
#include "cli/options/settings.h"
#include "cli/terminal/terminal.h"

// NULL if out of memory.
json_t *bench_result(const bench_runner *r);
// Adds the other side of a comparison. False if out of memory.
bool bench_result_add_against(json_t *result, const char *flags, const bench_runner *other,
                              ratio_estimate ratio);

// `results` is an array of those. The first call writes the newest, if its format allows that, and the second
// what had to wait for all of them.
weft_status report_latest(const json_t *results, const settings *s, weft_error *err);
weft_status report_end(const json_t *results, const settings *s, weft_error *err);
