# weft-NAME, beside the command, from NAME.c and the libraries that follow.
function(weft_benchmark name)
  add_executable(weft-${name} ${name}.c)
  target_link_libraries(weft-${name} PRIVATE ${ARGN})
  set_target_properties(weft-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  weft_benchmark(limits wf_base)
  # A limit measured without optimisation would be too low.
  target_compile_options(weft-limits PRIVATE -O2)
endif()

weft_benchmark(norms wf_kernel ${CMAKE_DL_LIBS})
target_sources(weft-norms PRIVATE ${PROJECT_SOURCE_DIR}/app/cli/commands/bench/statistics.c)

weft_benchmark(attention wf_model)
weft_benchmark(constraints wf_chat)
weft_benchmark(cores wf_engine)
target_sources(weft-cores PRIVATE recording.c replay.c)
weft_benchmark(rows wf_engine)
weft_benchmark(sampling wf_engine)
