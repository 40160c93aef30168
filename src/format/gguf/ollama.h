// Ollama's converter writes some models with other keys and tensor names than llama.cpp's, and leaves out
// settings that its engine knew by heart.
#pragma once

#include "format/catalog.h"

// Shows such a file as llama.cpp's converter would have written it, or refuses it with the cause. It leaves
// any other file as it is. Call it before wf_catalog_index.
weft_status wf_gguf_from_ollama(wf_source *source, weft_error *err);
