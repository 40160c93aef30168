weft_layer(engine SOURCES checkpoints.c engine.c inspect.c model.c sampler.c sequence.c USES wf_model wf_text)
