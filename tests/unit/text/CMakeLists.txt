foreach(test test_hf_tokenizer test_kinds test_splitter test_tokenizer test_unicode test_vocabularies)
  weft_unit_test(${test} USES wf_text)
endforeach()
weft_unit_test(test_jinja USES wf_text)

weft_unit_test(test_matcher USES wf_text)
add_executable(grammar_probe grammar_probe.c)
target_link_libraries(grammar_probe PRIVATE wf_engine)
set_target_properties(grammar_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
