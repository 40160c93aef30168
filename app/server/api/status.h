// What a client may know of the engine's work.
#pragma once

#include "engine/scheduler/scheduler.h"
#include "server/routes.h"

// wf_engine_look, for the call's key.
void look_as(const call *c, wf_scheduler_state *state, wf_running_task *running);
