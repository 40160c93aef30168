// How ranks reach each other. The build picks mpi.c or absent.c.
#pragma once

#include "engine/ranks.h"

// Fills in the team's rank, count and callbacks. From then on, the leader and each follower watch each other,
// and any thread may call `on_silence`, which must not return, for a rank that gives no sign for `seconds`.
weft_status link_open(wf_team *team, size_t seconds, void (*on_silence)(size_t rank), weft_error *err);
// Waits for the others to do the same.
void link_close(void);
