// The settings of each model: the command line's, over its section of --models-preset, over the section [*].
#pragma once

#include "cli/options/settings.h"

#include <jansson.h>

typedef struct {
    const char *name;
    settings settings; // `models` has at most the one that the section names
    bool starts_loaded, hides_download;
} preset;

// Starts zeroed. Free it after a failure too.
typedef struct {
    json_t *file; // which the settings point into
    preset common, *sections;
    size_t n_sections;
} presets;

weft_status presets_read(presets *p, const settings *given, weft_error *err);
// The common one if the name has no section.
const preset *preset_of(const presets *p, const char *name);
void presets_free(presets *p);
