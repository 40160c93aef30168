// The INI files of llama-server's --models-preset.
#pragma once

#include "format/json/json.h"

// Gives an object of sections, each an object of strings. `text` is UTF-8 with \n for line ends, and is cut
// in place. A failure's message starts with the line's number. Release `*out` after a failure too.
weft_status read_ini(json_t **out, char *text, weft_error *err);
