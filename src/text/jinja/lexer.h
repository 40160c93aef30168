// Cuts a template into tokens, with Jinja's trim_blocks and lstrip_blocks.
#pragma once

#include "text/jinja/value.h"

typedef enum {
    WJ_TOKEN_DATA, // text between tags
    WJ_TOKEN_NAME,
    WJ_TOKEN_SYMBOL, // an operator, a bracket, or one of {{ }} {% %}
    WJ_TOKEN_STRING,
    WJ_TOKEN_NUMBER,
    WJ_TOKEN_END,
} wj_token_kind;

typedef struct {
    wj_token_kind kind;
    size_t line;
    wj_value value; // a string, but for a number
} wj_token;

// The last is a WJ_TOKEN_END. They do not point into `source`.
const wj_token *wj_lex(wj_run *r, const wj_string *source);
