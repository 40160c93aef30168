weft_layer(engine USES wf_model wf_text)
