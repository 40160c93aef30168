# OpenAI's API
target_sources(wf_server PRIVATE openai.c openai_chat.c openai_completions.c openai_embeddings.c openai_models.c)

# Other APIs
target_sources(wf_server PRIVATE
  parts.c store.c translation.c
  anthropic.c anthropic_request.c
  llama.c llama_completion.c llama_infill.c llama_text.c
  responses.c responses_request.c responses_store.c responses_tools.c)
