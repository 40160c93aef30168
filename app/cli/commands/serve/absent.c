// In place of the server, in a build without libevent.
#include "cli/commands/batch/batch.h"
#include "cli/commands/serve/serve.h"

weft_status run_server(const settings *s, weft_error *err) {
    (void)s;
    return wf_fail(err, WEFT_UNSUPPORTED, "this weft was built without the server (-DWEFT_SERVER=OFF)");
}

weft_status run_batch(const settings *s, weft_error *err) { return run_server(s, err); }
