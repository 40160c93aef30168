// Reads a tokenizer's settings.
#pragma once

#include "format/pretokenizers.h"
#include "format/tokens.h"

// These two leave the value as it is if the key is absent.
weft_status wf_read_optional_flag(bool *flag, const wf_metadata *m, const char *key, weft_error *err);
// `names` ends with NULL.
weft_status wf_read_optional_choice(size_t *index, const char *const *names, const wf_metadata *m,
                                    const char *key, weft_error *err);
// The rules of a kind of BPE.
weft_status wf_read_pretokenizer(const wf_pretokenizer **rules, const wf_metadata *m, weft_error *err);
