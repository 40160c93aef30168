foreach(test test_hf_tokenizer test_kinds test_splitter test_tokenizer test_unicode test_vocabularies)
  weft_unit_test(${test} USES wf_text)
endforeach()
weft_unit_test(test_jinja USES wf_text)
