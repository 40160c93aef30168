// Commands under mpirun. Rank 0 runs the command as usual, and the others hold their shares of its model.
#pragma once

#include "cli/commands/commands.h"

// Without a launcher, it just runs the command.
weft_status run_on_ranks(const command *c, const settings *s, weft_error *err);
bool has_launcher(void);
size_t rank_count(void);
// Like open_model_for, for the model that all ranks share. Each opens the next that its own command line
// names.
weft_status open_shared_model(weft_model **out, model_name name, const weft_model_options *options,
                              const weft_engine_options *planned, weft_error *err);
