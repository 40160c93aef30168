// llama.cpp's configuration files, which weft does not apply.
#pragma once

#include "cli/commands/commands.h"

// For a run under the name of one of its programs: fails if they have a setting that would have an effect.
weft_status llama_refuse_config(unsigned scope, weft_error *err);
