#include "model/profile.h"

#include <string.h>

void wf_profile_add(wf_profile *profile, const wf_profile_entry *call) {
    wf_profile_entry *e = profile->entries, *end = e + profile->n_entries;
    while (e < end && (strcmp(e->op, call->op) != 0 || strcmp(e->kernel, call->kernel) != 0)) e++;
    if (e == end) {
        if (profile->n_entries == WF_PROFILE_ENTRIES) return;
        profile->n_entries++;
        *e = (wf_profile_entry){.op = call->op, .kernel = call->kernel};
    }
    e->n_calls++;
    e->seconds += call->seconds;
    e->macs += call->macs;
    e->bytes += call->bytes;
}
