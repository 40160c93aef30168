// One model over several processes; see model/team.h. Every rank opens its share with wf_model_open_for. The
// leader then uses weft.h as usual, with one engine at a time, while the others follow.
#pragma once

#include "model/team.h"

// Carries out the leader's orders until it dismisses the followers. Thread counts of 0 are the leader's.
// The leader does not learn of a failure, so the program must then end.
weft_status wf_follow(const weft_model *model, size_t n_threads, size_t n_batch_threads, weft_error *err);
// After the leader has freed its engine.
void wf_dismiss(wf_team *team);
