// All but the last function run in a signal handler, so they use neither stdio nor the heap.
#include "cli/terminal/bus_error.h"

#include "cli/terminal/terminal.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_BYTES = PATH_MAX + 128 };

static struct sigaction earlier_action;

static bool read_line(char line[LINE_BYTES], int descriptor) {
    size_t n = 0;
    for (char c; read(descriptor, &c, 1) == 1;) {
        if (c == '\n') {
            line[n] = '\0';
            return true;
        }
        if (n + 1 < LINE_BYTES) line[n++] = c;
    }
    return false;
}

// Moves `*text` past the number and the character after it.
static uintptr_t read_hex(const char **text) {
    static const char DIGITS[] = "0123456789abcdef";
    uintptr_t value = 0;
    for (const char *digit; **text && (digit = strchr(DIGITS, *(*text)++));)
        value = 16 * value + (uintptr_t)(digit - DIGITS);
    return value;
}

// The path is in `line`, which reads "START-END ... PATH". NULL if it is unknown.
static char *file_mapped_at(char line[LINE_BYTES], uintptr_t address) {
    const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    while (maps >= 0 && read_line(line, maps)) {
        const char *rest = line;
        const uintptr_t start = read_hex(&rest), end = read_hex(&rest);
        if (address >= start && address < end) return strchr(rest, '/');
    }
    return NULL;
}

static void say(const char *text) {
    if (write(STDERR_FILENO, text, strlen(text)) < 0) _exit(EXIT_FAILURE);
}

static void on_bus_error(int number, siginfo_t *info, void *context) {
    (void)context;
    if (info->si_code != BUS_ADRERR && info->si_code != BUS_OBJERR) {
        sigaction(number, &earlier_action, NULL);
        raise(number);
        return;
    }
    static atomic_flag is_explained = ATOMIC_FLAG_INIT; // every worker may come here
    while (atomic_flag_test_and_set(&is_explained)) pause();
    static char line[LINE_BYTES];
    char *path = file_mapped_at(line, (uintptr_t)info->si_addr);
    if (path) mask_controls(path);
    say("\nweft: error: ");
    say(path ? path : "a file of the model");
    say(" was cut short while it was in use, or its disk failed; next time replace it with mv\n");
    _exit(EXIT_FAILURE);
}

void explain_bus_errors(void) {
    struct sigaction action = {.sa_flags = SA_SIGINFO};
    action.sa_sigaction = on_bus_error;
    sigemptyset(&action.sa_mask);
    sigaction(SIGBUS, &action, &earlier_action);
}
