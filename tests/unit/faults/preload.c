// Steers the failing allocator in a program that has it by LD_PRELOAD, through the file $FAILURE_PLAN. The
// test maps it too, so it can change the plan of a running server.
#include "allocator.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
    _Atomic uint64_t n_calls, first_failing, last_failing; // calls count from 1
} * plan;

bool allocation_fails(void) {
    const uint64_t number = ++plan->n_calls;
    return number >= plan->first_failing && number <= plan->last_failing;
}

__attribute__((constructor)) static void start(void) {
    const char *path = getenv("FAILURE_PLAN");
    const int file = path ? open(path, O_RDWR) : -1;
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (plan == MAP_FAILED) abort();
    close(file);
    is_steered = true;
}
