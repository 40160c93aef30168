// A finished test as a JSON object, under llama-bench's keys. Every output format is written from it.
#pragma once

#include "cli/commands/bench/runner.h"
#include "cli/commands/bench/statistics.h"
#include "cli/terminal/json_output.h"

// NULL if out of memory.
json_t *bench_result(const bench_runner *r);
// Adds the other side of a comparison. False if out of memory.
bool bench_result_add_against(json_t *result, const char *flags, const bench_runner *other,
                              ratio_estimate ratio);
