weft_layer(engine SOURCES budget.c batch.c checkpoints.c constraint.c engine.c inspect.c model.c room.c sequence.c
           sampler.c sampler_options.c sampler_penalties.c stream.c template.c
           drafter.c drafts.c lookup.c pass_costs.c speculation.c
           embedding.c model_files.c ranks.c text_tokens.c
           USES wf_model wf_text)
