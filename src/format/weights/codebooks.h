// The tables that the codes of IQ and MXFP4 blocks index.
#pragma once

#include <stdint.h>

extern const int8_t wf_iq4_values[16];   // ascending
extern const int8_t wf_mxfp4_values[16]; // E2M1, doubled

// A point of a grid is four hexadecimal digits, the first value's on the left. A digit is a level; in the
// grids with eight values to a point, its low two bits are the level of value i, and its high two of value i
// + 4.
extern const uint16_t wf_grid_iq3_s[512], wf_grid_iq3_xxs[256];
extern const uint16_t wf_grid_iq2_s[1024], wf_grid_iq2_xs[512], wf_grid_iq2_xxs[256];
extern const uint16_t wf_grid_iq1[2048]; // levels 0, 1 and 2 are -1, 0 and 1

// By level, plus 8 where the block has a sign. IQ2's ignore bit 2 of the index.
extern const int8_t wf_iq3_s_values[16], wf_iq3_xxs_values[16], wf_iq2_values[16];
