// Finds the name that a mistyped word was meant to be.
#pragma once

#include <stddef.h>

// Starts as {.typed = word}.
typedef struct {
    const char *typed;
    const char *nearest; // NULL while no name is near enough
    size_t distance;
} suggestion;

void suggestion_consider(suggestion *s, const char *name);
