weft_layer(text SOURCES detokenize.c keys.c merge.c pieces.c specials.c specials_load.c splitter.c string_index.c tokenizer.c trie.c
           unicode.c vocab.c byte_bpe.c character_bpe.c charsmap.c plamo2.c rwkv.c sentencepiece.c unigram.c wordpiece.c
           reasoning.c stops.c
           USES wf_format PkgConfig::PCRE2_8 PkgConfig::UTF8PROC)
add_subdirectory(grammar)

set(jinja access.c arithmetic.c builtins.c compare.c dict.c evaluate.c execute.c format.c globals.c json.c lexer.c
          list_filters.c loop.c number_filters.c parse_expression.c parse_statement.c print.c run.c scope.c
          string_methods.c tests.c text.c text_filters.c unicode.c value.c)
list(TRANSFORM jinja PREPEND jinja/)
target_sources(wf_text_objects PRIVATE ${jinja} chat_dialect.c chat_fit.c chat_messages.c chat_probe.c chat_tags.c
               chat_template.c chat_turns.c conversation.c)

set(calls arguments.c calls.c follower.c history.c mending.c plain_schema.c reader.c schemas.c shown_tools.c syntax.c tags.c)
list(TRANSFORM calls PREPEND calls/)
target_sources(wf_text_objects PRIVATE ${calls})
