#include "cli/terminal/terminal.h"

#include "base/clock.h"
#include "base/size.h"
#include "cli/terminal/bus_error.h"
#include "text/utf8.h"

#include "format/json/json.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double REDRAW_SECONDS = 0.1;
static const int INTERRUPTS[] = {SIGINT, SIGTERM, SIGHUP};

static struct sigaction earlier_actions[WF_COUNT(INTERRUPTS)];
static size_t n_deferrals;
static volatile sig_atomic_t interrupt;
static bool has_terminal, prints_to_terminal;
static _Atomic bool progress_visible; // any thread may write a note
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
    prints_to_terminal = isatty(STDOUT_FILENO);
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

// The length of the character that starts `text`. A byte that is not UTF-8 may be a control of its own.
static size_t read_character(bool *is_control, const char *text, size_t n_bytes) {
    const wf_character c = wf_utf8_read(text, n_bytes);
    *is_control = (c.code_point < ' ' && c.code_point != '\n' && c.code_point != '\t') ||
                  (c.code_point >= 0x7F && c.code_point < 0xA0);
    return c.n_bytes;
}

bool mask_controls(char *text) {
    bool has_any = false, is_control;
    for (size_t n_left = strlen(text), n; n_left > 0; text += n, n_left -= n) {
        n = read_character(&is_control, text, n_left);
        if (is_control) memset(text, '?', n);
        has_any |= is_control;
    }
    return has_any;
}

void write_harmless(FILE *out, const char *text, size_t n_bytes) {
    for (size_t at = 0, n; at < n_bytes; at += n) {
        bool is_control;
        n = read_character(&is_control, text + at, n_bytes - at);
        const unsigned char byte = (unsigned char)text[at];
        if (!is_control)
            fwrite(text + at, 1, n, out);
        else if (byte >= ' ')
            fputs("\uFFFD", out);
        else if (byte != '\r')
            fprintf(out, "\xE2\x90%c", 0x80 + byte);
    }
}

void note(const char *format, ...) {
    char line[2 * sizeof(weft_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    mask_controls(line);
    clear_progress();
    fprintf(stderr, "weft: %s\n", line);
}

void print_notice(void *user, const char *message) {
    (void)user;
    note("%s", message);
}

void print_ids(const weft_token *tokens, size_t n) {
    putchar('[');
    for (size_t i = 0; i < n; i++) printf("%s%" PRId32, i ? ", " : "", tokens[i]);
    puts("]");
}

void print_piece(const char *bytes, size_t n_bytes) {
    if (prints_to_terminal)
        write_harmless(stdout, bytes, n_bytes);
    else
        fwrite(bytes, 1, n_bytes, stdout);
}

void print_exactly(const char *bytes, size_t n_bytes) {
    print_piece(bytes, n_bytes);
    if (prints_to_terminal && n_bytes > 0 && bytes[n_bytes - 1] != '\n') putchar('\n');
}

void print_escaped(const char *bytes, size_t n_bytes) {
    static const char special[] = "\n\r\t\\", letters[] = "nrt\\";
    for (size_t at = 0, n; at < n_bytes; at += n) {
        bool is_control;
        n = read_character(&is_control, bytes + at, n_bytes - at);
        const char *found = memchr(special, bytes[at], sizeof special - 1);
        if (found)
            printf("\\%c", letters[found - special]);
        else
            for (size_t i = 0; i < n; i++)
                printf(is_control ? "\\x%02x" : "%c", (unsigned char)bytes[at + i]);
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
    if (n_deferrals++) return;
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
    if (--n_deferrals) return;
    for (size_t i = 0; i < WF_COUNT(INTERRUPTS); i++) sigaction(INTERRUPTS[i], &earlier_actions[i], NULL);
    if (!interrupt) return;
    // Ending by the signal itself is what makes a calling shell stop its own loop.
    note("interrupted");
    signal(interrupt, SIG_DFL);
    raise(interrupt);
}

weft_status print_json(const json_t *value, size_t flags, weft_error *err) {
    // JSON escapes only the controls below a space of its own accord.
    char *text = wf_json_dump(value, flags | (isatty(STDOUT_FILENO) ? JSON_ENSURE_ASCII : 0));
    if (!text) return wf_fail_memory(err, "writing JSON");
    puts(text);
    free(text);
    return flush_output(err);
}
