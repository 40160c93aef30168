weft_layer(model SOURCES attention.c cache.c embed.c gpt2.c linear.c llama.c loader.c matrix.c network.c pass.c
                         profile.c rope.c
           USES wf_kernel)
