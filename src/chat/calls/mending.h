// A call in the history may have been cut short, or have arguments that were never an object.
#pragma once

#include "chat/template/messages.h"

// An object with all that `given` says: JSON that was cut short is closed, and anything else becomes the
// value of one argument.
wj_value wf_as_arguments(wj_run *r, wj_value given);
