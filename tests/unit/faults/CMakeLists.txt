# These stand in for glibc's allocator, which other C libraries and static links do not allow.
include(CheckFunctionExists)
check_function_exists(__libc_malloc WEFT_HAS_GLIBC)
if(NOT WEFT_HAS_GLIBC OR CMAKE_CROSSCOMPILING)
  message(STATUS "The tests of failed allocations are left out: they need glibc, and this machine's")
  return()
endif()

# It is called before a sanitizer has started.
set_source_files_properties(allocator.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
weft_unit_test(test_failed_allocations
               SOURCES allocator.c sweep.c loading.c running.c texts.c tools.c ../format/scratch.c
               USES wf_tools ${CMAKE_DL_LIBS})
set_target_properties(test_failed_allocations PROPERTIES ENABLE_EXPORTS ON)

if(NOT WEFT_SANITIZE)
  add_library(failing_allocator MODULE allocator.c preload.c)
  target_link_libraries(failing_allocator PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(failing_allocator PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endif()
