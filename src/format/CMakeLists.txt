weft_layer(format SOURCES catalog.c file.c gguf.c gguf_split.c metadata.c source.c tensor.c types.c
           USES wf_base PkgConfig::JANSSON)
