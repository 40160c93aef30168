weft_layer(text SOURCES byte_bpe.c merge.c sentencepiece.c specials.c splitter.c string_index.c tokenizer.c vocab.c
           USES wf_format PkgConfig::PCRE2)
