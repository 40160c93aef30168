weft_layer(tools SOURCES describe.c digest.c kl.c kl_file.c perplexity.c quantize.c USES wf_engine wf_format)
