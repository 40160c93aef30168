// weft check: compares every kernel with generic C.
#include "tools/check/check.h"
#include "cli/load.h"
#include "cli/terminal/terminal.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    size_t by_outcome[WF_CHECK_SKIPPED + 1];
} tally;

static bool print_result(void *user, const wf_check_result *r) {
    static const char *const OUTCOMES[] = {
        [WF_CHECK_PASSED] = "ok", [WF_CHECK_FAILED] = "FAILED", [WF_CHECK_SKIPPED] = "skipped"};
    ((tally *)user)->by_outcome[r->outcome]++;
    printf("%-7s %-8s %-20s", OUTCOMES[r->outcome], r->level, r->slot);
    if (r->outcome != WF_CHECK_SKIPPED) printf(" %-28s %5zu cases", r->kernel, r->n_cases);
    if (r->rate > 0) printf(" %9.2f %s", r->rate, r->unit);
    printf("%s%s\n", *r->detail ? " " : "", r->detail);
    return flush_output(NULL) == WEFT_OK; // if a kernel crashes, the lines before it say which
}

static weft_status run(const settings *s, weft_error *err) {
    tally t = {0};
    const wf_check_options options = {.seed = choose_seed(s),
                                      .filter = s->operands[0],
                                      .isa = s->isa,
                                      .bench = s->time_kernels,
                                      .report = print_result,
                                      .user = &t};
    warn_without_fma();
    printf("seed %" PRIu64 "\n", options.seed);
    WF_TRY(flush_output(err));
    WF_TRY(wf_check(&options, err));
    const size_t n_failed = t.by_outcome[WF_CHECK_FAILED];
    printf("%zu passed, %zu failed, %zu skipped\n", t.by_outcome[WF_CHECK_PASSED], n_failed,
           t.by_outcome[WF_CHECK_SKIPPED]);
    if (n_failed == 0) return WEFT_OK;
    return wf_fail(err, WEFT_UNSUPPORTED,
                   "kernels differ from generic C; `weft check -s %" PRIu64 "` repeats this", options.seed);
}

const command check_command = {
    .name = "check",
    .scope = CHECK,
    .operands = "[FILTER]",
    .max_operands = 1,
    .summary = "Compare every kernel with generic C, bit for bit",
    .details = "FILTER keeps the slots and kernels whose name contains it. An instruction set that this CPU "
               "lacks is "
               "reported as skipped. Any difference gives exit code 1.",
    .example = "weft check gemm --bench",
    .run = run,
};
