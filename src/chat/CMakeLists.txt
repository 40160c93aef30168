weft_layer(chat USES wf_engine)
