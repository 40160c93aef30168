// Finds the models that the flags offer.
#pragma once

#include "cli/commands/serve/presets.h"
#include "format/file.h"

// Whether the flags name one model and no source of others.
bool serves_one_model(const settings *s);
// For one that -m or -hf names. The only model of a server keeps its file's whole name.
weft_status name_model(char name[WF_PATH_BYTES], model_name model, const settings *s, weft_error *err);
// Downloads what -m and -hf name, once. It gives their entries, as list_sources does. Release them after a
// failure too.
weft_status list_named_models(json_t **out, const settings *s, weft_error *err);
// The entries of a model_provider, which also say which `preset` they have. Of two with one name, the first
// of these wins: `named`, a preset's own model, the folder's, a download, Ollama's. The last two are left out
// beside `named`. Release them after a failure too.
weft_status list_sources(json_t **out, json_t *named, const settings *s, const presets *p, weft_error *err);
