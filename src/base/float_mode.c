#include "base/float_mode.h"

void wf_float_mode_enter(wf_float_mode *saved) {
    fegetenv(saved);
    fesetenv(FE_DFL_ENV);
}

void wf_float_mode_leave(const wf_float_mode *saved) { fesetenv(saved); }
