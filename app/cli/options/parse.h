// From words to settings. The settings point into the words.
#pragma once

#include "cli/commands/commands.h"

#include <jansson.h>

// As in llama.cpp, -cnv and -st make a chat of a completion, and -no-cnv the reverse.
const command *choose_command(const command *c, char *const *words, size_t n_words);
// A word comes before weft's variable, that before llama.cpp's, and that before the default.
weft_status parse_command_line(settings *s, const command *c, char *const *words, size_t n_words,
                               weft_error *err);
// Changes the settings of `weft serve` by a section of --models-preset, but for what its words gave. They
// then point into the section, which may be NULL.
weft_status parse_preset(settings *s, json_t *section, weft_error *err);
// Changes `s` by the flags in `text`, which is cut into words in place, at spaces outside quotes.
weft_status parse_flags(settings *s, unsigned scope, char *text, weft_error *err);
