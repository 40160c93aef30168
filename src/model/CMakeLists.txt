weft_layer(model SOURCES attention.c attention_load.c attention_store.c cache.c convolution.c decoder.c delta_net.c
                         embed.c experts.c experts_load.c experts_route.c
                         feed_forward.c gather.c layer_inputs.c linear.c logits.c loader.c loader_keys.c matrix.c network.c packing.c outliers.c pass.c
                         profile.c readout.c rope.c rows.c team.c tiles.c
                         arch/bert.c arch/gemma.c arch/gpt2.c arch/gpt_oss.c arch/lfm2.c arch/llama.c arch/phi3.c
                         arch/qwen.c arch/qwen35.c gemv_streams.c
           USES wf_kernel)
