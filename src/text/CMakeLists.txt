weft_layer(text SOURCES detokenize.c keys.c merge.c pieces.c specials.c splitter.c string_index.c tokenizer.c trie.c
           unicode.c vocab.c byte_bpe.c character_bpe.c charsmap.c plamo2.c rwkv.c sentencepiece.c unigram.c wordpiece.c
           reasoning.c stops.c
           USES wf_format PkgConfig::PCRE2 PkgConfig::UTF8PROC)
