weft_layer(tools USES wf_request)
