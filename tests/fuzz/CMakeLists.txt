# Each fuzz_NAME.c is a target. Without WEFT_FUZZ it is only compiled, so that the warnings and linters see it.
function(weft_fuzzer name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  if(WEFT_FUZZ)
    add_executable(fuzz_${name} fuzz_${name}.c ${arg_SOURCES})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  else()
    add_library(fuzz_${name} OBJECT fuzz_${name}.c ${arg_SOURCES})
  endif()
  target_link_libraries(fuzz_${name} PRIVATE ${arg_USES})
  target_compile_definitions(fuzz_${name} PRIVATE WEFT_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
endfunction()

# Model files
add_library(fuzz_bundle OBJECT bundle.c mutate_bundle.c run_model.c ../unit/format/gguf_fields.c)
target_link_libraries(fuzz_bundle PUBLIC wf_chat)
target_compile_definitions(fuzz_bundle PRIVATE WEFT_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
if(WEFT_FUZZ) # its own branches are no coverage
  target_compile_options(fuzz_bundle PRIVATE -fno-sanitize=fuzzer-no-link)
endif()
weft_fuzzer(gguf USES fuzz_bundle)
weft_fuzzer(folder USES fuzz_bundle)
weft_fuzzer(tokenizer SOURCES ../unit/text/toy_tokenizers.c USES fuzz_bundle)

# Text
weft_fuzzer(jinja SOURCES text_input.c json_graft.c json_mutator.c USES wf_chat)
weft_fuzzer(gbnf SOURCES text_input.c grammar_walk.c USES wf_text)
weft_fuzzer(schema SOURCES text_input.c grammar_walk.c json_graft.c json_mutator.c USES wf_text)
weft_fuzzer(calls SOURCES text_input.c grammar_walk.c json_graft.c json_mutator.c USES wf_chat)
weft_fuzzer(preset SOURCES ${PROJECT_SOURCE_DIR}/app/cli/options/ini.c USES wf_tools PkgConfig::JANSSON)

if(TARGET wf_hub)
  weft_fuzzer(ollama USES wf_hub)
endif()

# The server
if(TARGET wf_server)
  set(batch ${PROJECT_SOURCE_DIR}/app/cli/commands/batch)
  weft_fuzzer(batch SOURCES ${batch}/input.c ${batch}/line.c ${batch}/result.c USES wf_server)
  weft_fuzzer(head USES wf_server PkgConfig::EVENT)
  weft_fuzzer(requests SOURCES json_mutator.c ../unit/server/in_process.c USES wf_server)
  set(talker ${CMAKE_CURRENT_BINARY_DIR}/requests.gguf)
  target_compile_definitions(fuzz_requests PRIVATE WEFT_TALKER="${talker}")
  if(WEFT_FUZZ)
    add_custom_command(TARGET fuzz_requests POST_BUILD WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
      COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=bench:tests/cli tests/fuzz/requests_model.py ${talker})
  endif()
endif()
