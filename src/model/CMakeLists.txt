weft_layer(model USES wf_kernel)
