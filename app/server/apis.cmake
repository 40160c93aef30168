# What the APIs share
target_sources(wf_server PRIVATE
  ask_form.c ask_samplers.c content.c custom_tool.c foreign.c lark.c parts.c readout_fields.c store.c tool_set.c
  translation.c)

# OpenAI's API
target_sources(wf_server PRIVATE
  openai.c openai_chat.c openai_completions.c openai_custom.c openai_embeddings.c openai_models.c)

# Other APIs
target_sources(wf_server PRIVATE
  anthropic.c anthropic_messages.c anthropic_request.c anthropic_tools.c
  llama.c llama_completion.c llama_infill.c llama_text.c
  responses.c responses_events.c responses_items.c responses_listing.c responses_request.c responses_store.c
  responses_tools.c)
