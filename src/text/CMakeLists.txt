weft_layer(text USES wf_format PkgConfig::PCRE2_8)
