// What a stream can do beyond weft.h.
#pragma once

#include "chat/calls/calls.h"

// Takes the calls out of the answer of a new stream that has a `chat_prompt`, and hands them to `fn`. The
// tokens must fit the grammar of `calls`, which must outlive the stream.
weft_status wf_stream_read_calls(weft_stream *stream, const wf_calls *calls, wf_call_fn fn, void *user,
                                 weft_error *err);
