weft_layer(tools SOURCES check.c check_case.c check_ops.c check_products.c
                         describe.c digest.c kl.c kl_file.c perplexity.c quantize.c USES wf_engine wf_format)
