// The CPU's float mode. A host built with fast-math flushes denormals, which would change our results.
#pragma once

#include <fenv.h>

typedef fenv_t wf_float_mode;

// Saves the thread's mode, then rounds to nearest, keeps denormals and masks traps.
static inline void wf_float_mode_enter(wf_float_mode *saved) {
    fegetenv(saved);
    fesetenv(FE_DFL_ENV);
}

static inline void wf_float_mode_leave(const wf_float_mode *saved) { fesetenv(saved); }
