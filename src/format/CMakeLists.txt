weft_layer(format SOURCES blocks.c catalog.c codebooks.c file.c gguf.c gguf_split.c gguf_write.c grid_blocks.c
           hf.c hf_config.c hf_decoder.c hf_experts.c hf_keys.c hf_rope.c hf_sampling.c hf_tensors.c hf_transforms.c
           hf_gemma.c hf_gpt2.c hf_gpt_oss.c hf_lfm2.c hf_llama.c hf_phi3.c hf_qwen.c hf_qwen35.c
           hf_bert.c hf_nomic.c hf_refusals.c hf_sentence.c
           fit.c json.c mxfp4.c output.c safetensors.c search.c metadata.c source.c tensor.c types.c watch.c
           hf_tokenizer.c hf_tokenizer_added.c hf_tokenizer_bpe.c hf_tokenizer_merges.c hf_tokenizer_parts.c
           hf_tokenizer_roles.c hf_tokenizer_unigram.c hf_tokenizer_vocab.c hf_tokenizer_wordpiece.c pretokenizers.c
           USES wf_base PkgConfig::JANSSON)
# Lets gcc turn selects between floats into vector code. It changes no value.
set_source_files_properties(fit.c search.c PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
