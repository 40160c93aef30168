target_sources(wf_text_objects PRIVATE
  dfa.c distinct.c exponents.c formats.c gbnf.c grammar.c graph.c graph_finish.c job.c json_text.c logic.c markup.c masks.c matcher.c
  members.c number.c outline.c pattern.c preamble.c ranges.c regex.c regex_dfa.c states.c styles.c table.c token_index.c
  schema.c schema_array.c schema_choices.c schema_conditions.c schema_keywords.c schema_lists.c schema_mending.c
  schema_negation.c schema_object.c schema_refs.c schema_terms.c schema_values.c schema_wrappers.c)
