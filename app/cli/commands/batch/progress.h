// Tells how far a batch has come: as a bar on a terminal, and otherwise in a line now and then.
#pragma once

#include <stddef.h>

typedef struct {
    size_t n_lines, n_earlier; // the second were answered by earlier runs
    double started, last_noted;
} batch_progress;

batch_progress progress_start(size_t n_lines, size_t n_earlier);
void progress_show(batch_progress *p, size_t n_answered);
void progress_finish(const batch_progress *p);
