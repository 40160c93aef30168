// The man page, from the same tables as the help.
#pragma once

#include "cli/commands/commands.h"

void print_man_page(const command *const *commands, size_t n_commands);
