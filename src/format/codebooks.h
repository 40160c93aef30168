// The tables that the codes of IQ and MXFP4 blocks index.
#pragma once

#include <stdint.h>

extern const int8_t wf_iq4_values[16];   // ascending
extern const int8_t wf_mxfp4_values[16]; // E2M1, doubled

// Magnitudes: a block stores the signs.
extern const int8_t wf_grid_iq2_xxs[256][8];
extern const int8_t wf_grid_iq2_xs[512][8];
extern const int8_t wf_grid_iq2_s[1024][8];
extern const int8_t wf_grid_iq3_xxs[256][4];
extern const int8_t wf_grid_iq3_s[512][4];

extern const int8_t wf_grid_iq1[2048][8]; // -1, 0 or 1
