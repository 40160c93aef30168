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

# Text

# The server
