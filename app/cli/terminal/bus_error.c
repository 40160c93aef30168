// All but the last two functions run in a signal handler, so they use neither stdio nor the heap.
#include "cli/terminal/bus_error.h"

#include "cli/terminal/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LINE_BYTES = PATH_MAX + 128 };

static struct sigaction earlier_action;
static size_t page_bytes; // 0 unless cut files are survived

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

typedef struct {
    uintptr_t start, end, offset; // the last is that of `start` in the file
    char *path;                   // NULL if it is unknown
} mapping;

// The path is in `line`, which reads "START-END MODE OFFSET ... PATH".
static mapping mapping_at(char line[LINE_BYTES], uintptr_t address) {
    mapping m = {0};
    const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    while (!m.end && maps >= 0 && read_line(line, maps)) {
        const char *rest = line;
        const uintptr_t start = read_hex(&rest), end = read_hex(&rest);
        if (address < start || address >= end) continue;
        rest += strlen("r--p ");
        const uintptr_t offset = read_hex(&rest);
        m = (mapping){start, end, offset, strchr(rest, '/')};
    }
    if (maps >= 0) close(maps);
    return m;
}

// Puts zeros in place of what a file has lost. Whoever reads a model's file checks it before trusting the
// result, and that finds the cut. It would not find a failed disk.
static bool mend(mapping m, char *address) {
    enum { WRITING_SECONDS = 5 };
    struct stat file;
    if (!m.path || stat(m.path, &file) != 0) return false;
    if ((uintptr_t)file.st_size > m.offset + ((uintptr_t)address - m.start))
        return llabs(time(NULL) - file.st_mtime) < WRITING_SECONDS; // it has grown again, so try once more
    char *page = address - (uintptr_t)address % page_bytes;
    return mmap(page, m.end - (uintptr_t)page, PROT_READ, MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0) !=
           MAP_FAILED;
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
    const int saved_errno = errno;
    char line[LINE_BYTES];
    const mapping m = mapping_at(line, (uintptr_t)info->si_addr);
    // Without a path, another thread may just have mended it.
    const bool is_mended = page_bytes && (mend(m, info->si_addr) || (!m.path && m.end));
    errno = saved_errno;
    if (is_mended) return;
    static atomic_flag is_explained = ATOMIC_FLAG_INIT; // every worker may come here
    while (atomic_flag_test_and_set(&is_explained)) pause();
    char *path = m.path;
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

void survive_cut_files(void) { page_bytes = (size_t)sysconf(_SC_PAGESIZE); }
