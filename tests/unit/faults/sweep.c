#include "sweep.h"

#include "allocator.h"

#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <unwind.h>

enum { MAX_FRAMES = 20, OWN_FRAMES = 6, MAX_STACKS = 1 << 16, MAX_CALLS = 1 << 17, MAX_REPORTS = 4 };

weft_error err;

static struct {
    const char *input;
    size_t failing;     // the number of the allocation that fails, from 1; or 0
    bool keeps_failing; // so do all after it
    bool chooses;       // the allocations that later runs fail
    size_t n_calls, n_failed;
    uint64_t results;
    bool has_failed, gave_up;
    size_t n_failed_before; // the present call
    void *stack[MAX_FRAMES];
    int n_frames;
} run;

static _Thread_local bool is_armed; // the workers allocate nothing
static size_t n_problems, n_allocations, n_runs, n_refusals;
static bool is_chosen[MAX_CALLS];

// addr2line turns the stack of the failed allocation into names.
static void report(const char *call, const char *problem) {
    if (++n_problems > MAX_REPORTS) return;
    print_error("%.60s, allocation %zu%s: %s: %s\n", run.input, run.failing,
                run.keeps_failing ? " and on" : "", call, problem);
    backtrace_symbols_fd(run.stack, run.n_frames, STDERR_FILENO);
}

// Calls

void begin_call(void) {
    err = (weft_error){0};
    run.n_failed_before = run.n_failed;
    is_armed = !run.has_failed;
}

bool has_failed(weft_status status, const char *call) {
    is_armed = false;
    if (status == WEFT_OK) return false;
    if (run.n_failed == run.n_failed_before) {
        n_problems = 0;
        report(call, err.message);
        fail_msg("it failed with memory to spare");
    }
    const bool says_why = strstr(err.message, "memory") || strstr(err.message, "thread");
    if (status != WEFT_NO_MEMORY || err.status != status || !says_why) report(call, err.message);
    return run.has_failed = true;
}

bool gives_up(weft_status status, const char *call) {
    if (!has_failed(status, call)) return false;
    return run.gave_up = true;
}

// Results

void record(const void *bytes, size_t n_bytes) { run.results = wf_digest(run.results, bytes, n_bytes); }

void record_file(const char *path) {
    wf_file file;
    assert_ok(wf_file_map(&file, path, &err));
    record(file.bytes, file.n_bytes);
    wf_file_unmap(file);
}

void record_text(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    (void)user;
    for (size_t i = 0; i < n_bytes; i++) record((char[]){(char)kind, text[i]}, 2);
}

// The choice of allocations

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *unused) {
    (void)unused;
    run.stack[run.n_frames++] = (void *)_Unwind_GetIP(frame); // NOLINT(performance-no-int-to-ptr)
    return run.n_frames < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// Not backtrace(), which loads a library, and so allocates.
static void trace(void) {
    run.n_frames = 0;
    _Unwind_Backtrace(add_frame, NULL);
}

// By its innermost frames in this program, since a library's may recurse.
static bool is_new_stack(void) {
    extern const char __executable_start[],
        etext[]; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
    static uint64_t seen[MAX_STACKS];
    uint64_t key = 0;
    for (int i = 0, n_own = 0, n_foreign = 0; i < run.n_frames && n_own < OWN_FRAMES; i++) {
        const uintptr_t at = (uintptr_t)run.stack[i];
        const bool is_own = at >= (uintptr_t)__executable_start && at < (uintptr_t)etext;
        if (is_own || n_foreign++ == 0) key = wf_digest(key, &at, sizeof at);
        n_own += is_own;
    }
    size_t slot = key % MAX_STACKS;
    while (seen[slot] && seen[slot] != key) slot = (slot + 1) % MAX_STACKS;
    const bool is_new = !seen[slot];
    seen[slot] = key;
    return is_new;
}

bool allocation_fails(void) {
    if (!is_armed) return false;
    const size_t number = ++run.n_calls;
    if (run.chooses || number == run.failing) trace();
    if (run.chooses) is_chosen[number % MAX_CALLS] = is_new_stack();
    const bool fails = number == run.failing || (number > run.failing && run.keeps_failing);
    run.n_failed += fails;
    return fails;
}

// Runs

static int lowest_free_descriptor(void) {
    const int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}

static uint64_t run_once(void (*scenario)(const char *), size_t failing, bool keeps_failing) {
    run.results = 0;
    run.has_failed = run.gave_up = false;
    run.n_calls = run.n_failed = 0;
    run.failing = failing;
    run.keeps_failing = keeps_failing;
    scenario(run.input);
    return run.results;
}

static void run_and_check(void (*scenario)(const char *), size_t failing, bool keeps_failing,
                          uint64_t expected) {
    const size_t n_live = n_live_allocations;
    const int descriptor = lowest_free_descriptor();
    const uint64_t results = run_once(scenario, failing, keeps_failing);
    if (n_live_allocations != n_live) report("the scenario", "a block or a mapping is left");
    if (lowest_free_descriptor() != descriptor) report("the scenario", "a file is left open");
    if (!run.gave_up && results != expected) report("the scenario", "the results differ");
    n_runs++;
    n_refusals += run.has_failed;
}

static void sweep_over(void (*scenario)(const char *), const char *input, bool takes_all) {
    is_steered = true;
    run.input = input;
    n_problems = 0;
    run.chooses = !takes_all;
    const uint64_t expected = run_once(scenario, 0, false);
    run.chooses = false;
    const size_t n_calls = run.n_calls;
    assert_in_range(n_calls, 1, MAX_CALLS - 1);
    n_allocations += n_calls;
    for (size_t n = 1; n <= n_calls; n++) {
        if (!takes_all && !is_chosen[n]) continue;
        run_and_check(scenario, n, false, expected);
        // Unless another allocation came before the refusal, this would be the same run.
        if (run.n_calls > n) run_and_check(scenario, n, true, expected);
    }
    if (n_problems) fail_msg("%zu problems", n_problems);
}

void sweep(void (*scenario)(const char *input), const char *input) {
    const bool takes_all = getenv("WEFT_FAIL_EACH");
    sweep_over(scenario, input, takes_all);
    if (takes_all) print_totals(); // as progress
}

void sweep_all(void (*scenario)(const char *input), const char *input) { sweep_over(scenario, input, true); }

void print_totals(void) {
    print_message("%zu allocations; %zu runs with failures, of which %zu gave WEFT_NO_MEMORY\n",
                  n_allocations, n_runs, n_refusals);
}
