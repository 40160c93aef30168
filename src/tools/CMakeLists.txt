weft_layer(tools SOURCES quantize.c USES wf_format)
