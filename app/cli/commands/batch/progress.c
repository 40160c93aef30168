#include "cli/commands/batch/progress.h"

#include "base/clock.h"
#include "base/size.h"
#include "cli/terminal/terminal.h"

#include <unistd.h>

enum { BAR_WIDTH = 20, NOTE_SECONDS = 60 };

static const char *spell_seconds(char out[32], double seconds) {
    const unsigned long long n = (unsigned long long)(seconds + 0.5);
    if (n < 3600)
        snprintf(out, 32, "%llu:%02llu", n / 60, n % 60);
    else
        snprintf(out, 32, "%llu:%02llu:%02llu", n / 3600, n / 60 % 60, n % 60);
    return out;
}

batch_progress progress_start(size_t n_lines, size_t n_earlier) {
    if (n_earlier) note("going on: %zu of %zu lines are already answered", n_earlier, n_lines);
    return (batch_progress){n_lines, n_earlier, wf_seconds(), wf_seconds()};
}

void progress_show(batch_progress *p, size_t n_answered) {
    const double now = wf_seconds(), n_new = (double)(n_answered - p->n_earlier);
    const size_t n_left = p->n_lines - wf_min(n_answered, p->n_lines);
    char left[32] = "?", count[96], bar[128];
    if (n_new > 0) spell_seconds(left, (now - p->started) / n_new * (double)n_left);
    snprintf(count, sizeof count, "%zu of %zu lines, %s left", n_answered, p->n_lines, left);
    if (isatty(STDERR_FILENO)) {
        const int n_filled = BAR_WIDTH - (int)wf_div_up(BAR_WIDTH * n_left, wf_max(p->n_lines, 1));
        snprintf(bar, sizeof bar, "%s [%-*.*s]", count, BAR_WIDTH, n_filled, "####################");
        show_progress(bar, n_answered, p->n_lines);
    } else if (now - p->last_noted >= NOTE_SECONDS) {
        note("%s", count);
        p->last_noted = now;
    }
}

void progress_finish(const batch_progress *p) {
    char taken[32];
    note("answered %zu lines in %s", p->n_lines - p->n_earlier,
         spell_seconds(taken, wf_seconds() - p->started));
}
