#include "terminal.h"

#include "bus_error.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double REDRAW_SECONDS = 0.1;
static const int INTERRUPTS[] = {SIGINT, SIGTERM, SIGHUP};

static struct sigaction earlier_actions[WF_COUNT(INTERRUPTS)];
static volatile sig_atomic_t interrupt;
static bool has_terminal, progress_visible;
static double last_drawn;

void terminal_start(void) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    explain_bus_errors();
    // The next file to be opened would take a closed stream's place, and receive its output.
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            open("/", O_RDONLY); // a chroot may lack /dev
    has_terminal = isatty(STDERR_FILENO);
}

weft_status flush_output(weft_error *err) {
    static int cause; // later calls have nothing to send, and so find errno about something else
    if (fflush(stdout) == 0 && !ferror(stdout)) return WEFT_OK;
    if (!cause) cause = errno;
    return wf_fail(err, WEFT_IO, "cannot write the output: %s", strerror(cause));
}

bool takes_escapes(FILE *stream) {
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

size_t control_length(const char *text, size_t n_bytes) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (n_bytes > 1 && bytes[0] == 0xC2 && bytes[1] >= 0x80 && bytes[1] < 0xA0) return 2;
    return (bytes[0] < ' ' && bytes[0] != '\n' && bytes[0] != '\t') || bytes[0] == 0x7F;
}

void note(const char *format, ...) {
    char line[2 * sizeof(weft_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (size_t i = 0, n = strlen(line); i < n; i++) memset(line + i, '?', control_length(line + i, n - i));
    clear_progress();
    fprintf(stderr, "weft: %s\n", line);
}

void print_ids(const weft_token *tokens, size_t n) {
    putchar('[');
    for (size_t i = 0; i < n; i++) printf("%s%" PRId32, i ? ", " : "", tokens[i]);
    puts("]");
}

void print_exactly(const char *bytes, size_t n_bytes) {
    fwrite(bytes, 1, n_bytes, stdout);
    if (isatty(STDOUT_FILENO) && n_bytes > 0 && bytes[n_bytes - 1] != '\n') putchar('\n');
}

void print_escaped(const char *bytes, size_t n_bytes) {
    static const char special[] = "\n\r\t\\", letters[] = "nrt\\";
    for (size_t i = 0; i < n_bytes; i++) {
        const unsigned char byte = (unsigned char)bytes[i];
        const char *found = memchr(special, byte, sizeof special - 1);
        if (found)
            printf("\\%c", letters[found - special]);
        else if (byte < ' ' || byte == 0x7F)
            printf("\\x%02x", byte);
        else
            putchar(byte);
    }
}

bool show_progress(const char *label, uint64_t done, uint64_t total) {
    if (has_terminal && wf_seconds() - last_drawn >= REDRAW_SECONDS) {
        fprintf(stderr, "\r%.70s %3.0f%%\033[K", label, total ? 100.0 * (double)done / (double)total : 0.0);
        last_drawn = wf_seconds();
        progress_visible = true;
    }
    return !interrupt;
}

bool show_labelled_progress(void *label, uint64_t done, uint64_t total) {
    return show_progress(label, done, total);
}

void clear_progress(void) {
    if (progress_visible) fputs("\r\033[K", stderr);
    progress_visible = false;
}

// A Ctrl+C may be forgotten, so it does not replace the others.
static void remember_interrupt(int number) {
    if (number != SIGINT || !interrupt) interrupt = number;
}

bool is_interrupted(void) { return interrupt; }

void forget_ctrl_c(void) {
    if (interrupt == SIGINT) interrupt = 0;
}

void defer_interrupts(void) {
    struct sigaction action = {.sa_flags = SA_RESTART};
    action.sa_handler = remember_interrupt;
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < WF_COUNT(INTERRUPTS); i++) {
        sigaction(INTERRUPTS[i], NULL, &earlier_actions[i]);
        const bool under_nohup = INTERRUPTS[i] == SIGHUP && earlier_actions[i].sa_handler == SIG_IGN;
        if (!under_nohup) sigaction(INTERRUPTS[i], &action, NULL);
    }
}

void deliver_interrupts(void) {
    clear_progress();
    for (size_t i = 0; i < WF_COUNT(INTERRUPTS); i++) sigaction(INTERRUPTS[i], &earlier_actions[i], NULL);
    if (!interrupt) return;
    // Ending by the signal itself is what makes a calling shell stop its own loop.
    note("interrupted");
    signal(interrupt, SIG_DFL);
    raise(interrupt);
}
