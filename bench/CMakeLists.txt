if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  add_executable(weft-limits limits.c)
  target_link_libraries(weft-limits PRIVATE wf_base)
  # A limit measured without optimisation would be too low.
  target_compile_options(weft-limits PRIVATE -O2)
  set_target_properties(weft-limits PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

add_executable(weft-norms norms.c ${PROJECT_SOURCE_DIR}/app/cli/statistics.c)
target_include_directories(weft-norms PRIVATE ${PROJECT_SOURCE_DIR}/app/cli)
target_link_libraries(weft-norms PRIVATE wf_kernel ${CMAKE_DL_LIBS})
set_target_properties(weft-norms PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(weft-rows rows.c)
target_link_libraries(weft-rows PRIVATE wf_engine)
set_target_properties(weft-rows PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(weft-sampling sampling.c)
target_link_libraries(weft-sampling PRIVATE wf_engine)
set_target_properties(weft-sampling PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(weft-constraints constraints.c)
target_link_libraries(weft-constraints PRIVATE wf_engine)
set_target_properties(weft-constraints PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(weft-attention attention.c)
target_link_libraries(weft-attention PRIVATE wf_model)
set_target_properties(weft-attention PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
