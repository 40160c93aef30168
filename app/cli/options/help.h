// The help pages.
#pragma once

#include "cli/commands/commands.h"

#include <stdio.h>

void print_overview(FILE *out, const command *const *commands, size_t n_commands);
void print_command_help(const command *c);

// From the same tables.
void print_man_page(const command *const *commands, size_t n_commands);
