// Anthropic's Messages API.
#pragma once

#include "translation.h"

// Starts `t`, and fills it from the call's body.
bool anthropic_translate(translation *t, call *c);
