// The models that Ollama has stored on this machine. They are read in place, and nothing is written.
#pragma once

#include <jansson.h>

// An object with a member for each model, under the name that `ollama list` shows. It looks in
// $OLLAMA_MODELS, or without that in the user's store and then the service's. NULL if memory runs out. A
// member has:
//
//     path      its GGUF file; may be empty beside a refusal
//     refusal   why it cannot run, if so
//     params    its options as they are stored, and `defaults`, those that are fields of a request
//     template  in Go's language, or the name of one that is built into Ollama
//     system, messages and license, where it has them
json_t *hub_ollama_models(void);
