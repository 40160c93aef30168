weft_layer(tools SOURCES check.c check_attention.c check_case.c check_ops.c check_products.c
                         describe.c digest.c disk_cache.c disk_store.c prefixes.c kl.c kl_file.c perplexity.c
                         embedding_norm.c
                         imatrix.c json_values.c imatrix_file.c quantize.c quantize_importance.c quantize_mix.c USES wf_engine wf_format)
