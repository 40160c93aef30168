if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  add_executable(weft-limits limits.c)
  target_link_libraries(weft-limits PRIVATE wf_base)
  # A limit measured without optimisation would be too low.
  target_compile_options(weft-limits PRIVATE -O2)
  set_target_properties(weft-limits PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
