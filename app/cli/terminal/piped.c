// A pipe may have been made for weft, as in `cat notes | weft chat -p Summarise`. Or weft may have inherited
// it from a script, where it is idle for good, or holds the further lines of a `while read` loop.

#include "cli/options/options.h"
#include "cli/ranks/ranks.h"
#include "cli/terminal/input.h"
#include "cli/terminal/terminal.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { GLANCE_MS = 100, PATIENCE_MS = 5000, FOREVER = -1 };

typedef enum { NO_TEXT, TEXT_WAITS, SILENT } pipe_state;

static pipe_state watch_pipe(int milliseconds) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    int n_ready, n_bytes = 0;
    while ((n_ready = poll(&input, 1, milliseconds)) < 0 && errno == EINTR) {
    }
    if (n_ready == 0) return SILENT;
    return ioctl(STDIN_FILENO, FIONREAD, &n_bytes) == 0 && n_bytes > 0 ? TEXT_WAITS : NO_TEXT;
}

// A person at a terminal can see the note, and press Ctrl+C.
static pipe_state await_pipe(void) {
    const pipe_state state = watch_pipe(PATIENCE_MS);
    if (state != SILENT) return state;
    if (isatty(STDERR_FILENO)) {
        note("waiting for standard input; </dev/null goes without it");
        return watch_pipe(FOREVER);
    }
    note("going on without standard input, which was silent for %d s; --stdin waits for it, and </dev/null "
         "does not",
         PATIENCE_MS / 1000);
    return SILENT;
}

// False also where the system does not tell. A launcher of ranks makes a pipe whether or not it has text.
static bool is_made_for_weft(const struct stat *input) {
    char path[64];
    struct stat parents;
    snprintf(path, sizeof path, "/proc/%ld/fd/0", (long)getppid());
    return !has_launcher() && stat(path, &parents) == 0 &&
           (parents.st_dev != input->st_dev || parents.st_ino != input->st_ino);
}

static weft_status refuse(const char *remedy, weft_error *err) {
    return usage_error(err, "standard input holds text that would be left out; %s, or add </dev/null",
                       remedy);
}

weft_status notice_piped_text(settings *s, bool *is_awaited, unsigned scope, weft_error *err) {
    *is_awaited = false;
    struct stat input;
    const bool reads_lines = scope == CHAT && !has_input(s), names_it = names_input(s, STDIN_PATH);
    if (!option_find(scope, "--stdin", 7) || s->from_stdin || reads_lines || names_it ||
        fstat(STDIN_FILENO, &input) != 0)
        return WEFT_OK;
    const bool is_pipe = S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode);
    // A file that has been read in part is another program's.
    if (!is_pipe && !(S_ISREG(input.st_mode) && input.st_size > 0 && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0))
        return WEFT_OK;
    const bool is_own = !is_pipe || is_made_for_weft(&input), takes_both = scope & (CHAT | COMPLETE);
    // Like any filter that is given a file, which a base file is too.
    if (!takes_both && (!is_own || s->file || s->kl_divergence)) return WEFT_OK;
    const bool is_wanted = is_own && (takes_both || !has_input(s));
    const pipe_state state = !is_pipe ? TEXT_WAITS : is_wanted ? await_pipe() : watch_pipe(GLANCE_MS);
    *is_awaited = state == SILENT;
    if (state != TEXT_WAITS) return WEFT_OK;
    s->from_stdin = true;
    return is_wanted ? WEFT_OK
                     : refuse(takes_both ? "add --stdin to use it" : "give the text in one way", err);
}

weft_status refuse_late_text(weft_error *err) {
    if (watch_pipe(0) != TEXT_WAITS) return WEFT_OK;
    return wf_fail(err, WEFT_IO,
                   "text came on standard input too late, and was left out; --stdin waits for it");
}
