// A digest of all that a line's result depends on, but for the line: the release, the flags and the model.
// It leaves out what changes only the speed, so that a batch may go on with other threads on another machine.
#pragma once

#include "cli/commands/batch/line.h"
#include "cli/options/settings.h"
#include "server/routes.h"

// It starts zeroed. One thread at a time may use it.
typedef struct {
    const settings *settings;
    const server_state *server;
    exchange *exchange;
    uint64_t of_settings;
    json_t *of_models; // by name
} fingerprints;

weft_status fingerprints_open(fingerprints *f, const settings *s, const server_state *server,
                              weft_error *err);
// Sets the line's. Each model's files are read once.
weft_status fingerprint_line(fingerprints *f, batch_line *line, weft_error *err);
// Fails if the files of the line's model have changed since then.
weft_status fingerprint_check(fingerprints *f, const batch_line *line, weft_error *err);
void fingerprints_close(fingerprints *f);
