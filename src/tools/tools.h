// What the weft command needs beyond weft.h. This header is not installed, and promises nothing.
#pragma once

#include "base/clock.h"
#include "base/cpu.h"
#include "base/error.h"
#include "base/random.h"
#include "base/size.h"
#include "base/topology.h"
#include "engine/inspect.h"
#include "format/file.h"
#include "format/output.h"
#include "text/held_text.h"
#include "text/utf8.h"
#include "tools/check.h"
#include "tools/describe.h"
#include "tools/imatrix.h"
#include "tools/perplexity.h"
#include "tools/quantize.h"
