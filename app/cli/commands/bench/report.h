// Writes bench's results, each as soon as its format allows.
#pragma once

#include "cli/options/settings.h"
#include "cli/terminal/json_output.h"

// `results` is an array of bench_result objects. The first call writes the newest, the second what had to
// wait for all of them.
weft_status report_latest(const json_t *results, const settings *s, weft_error *err);
weft_status report_end(const json_t *results, const settings *s, weft_error *err);
