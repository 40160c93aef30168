#include "cli/ranks/link.h"

weft_status link_open(wf_team *team, size_t seconds, void (*on_silence)(size_t rank), weft_error *err) {
    (void)team, (void)seconds, (void)on_silence;
    return wf_fail(
        err, WEFT_UNSUPPORTED,
        "this weft was built without MPI, so each rank would run alone; build it with -DWEFT_MPI=ON");
}

void link_close(void) {}
