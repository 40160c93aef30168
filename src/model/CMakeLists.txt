weft_layer(model SOURCES attention.c attention_load.c attention_store.c cache.c convolution.c decoder.c embed.c
                         feed_forward.c layer_inputs.c linear.c loader.c loader_keys.c matrix.c network.c pass.c
                         profile.c rope.c rows.c
                         arch/gemma.c arch/gpt2.c arch/lfm2.c arch/llama.c arch/phi3.c arch/qwen.c
           USES wf_kernel)
