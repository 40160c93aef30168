// Fast hashes, to tell whether two runs had the same input or result. They resist accidents, not attackers.
#pragma once

#include "format/source.h"

// XXH64. A sequence of pieces is hashed by passing each result as the next seed, from 0.
uint64_t wf_digest(uint64_t seed, const void *bytes, size_t n_bytes);
// Covers the tensors and the architecture's keys, whatever their order and however they are split over files.
// The file's pages do not stay in memory.
weft_status wf_digest_model(uint64_t *out, const wf_source *source, weft_error *err);
// The same, with all other keys too.
weft_status wf_digest_files(uint64_t *out, const char *path, weft_error *err);
