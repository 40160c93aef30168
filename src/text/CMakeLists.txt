weft_layer(text USES wf_format PkgConfig::PCRE2_8 PkgConfig::UTF8PROC)
