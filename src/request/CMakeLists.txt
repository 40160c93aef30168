weft_layer(request USES wf_chat)
