pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET GLOBAL cmocka)

# A cmocka program from NAME.c in the calling folder. It finds its data through two definitions:
# WEFT_FIXTURES, and WEFT_SHARED for public test files, which may be absent.
function(weft_unit_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name} ${name}.c ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_USES} PkgConfig::CMOCKA)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
  target_compile_definitions(${name} PRIVATE WEFT_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures"
                                             WEFT_SHARED="${PROJECT_SOURCE_DIR}/../shared")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT WEFT_OVERSUBSCRIBE=1) # as many threads as it asks for
endfunction()

foreach(layer base format kernel text engine request tools server faults)
  add_subdirectory(unit/${layer})
endforeach()
add_subdirectory(fuzz)

file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE weft_static)
  set_target_properties(example_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()

add_executable(request_driver cli/request_driver.c)
target_link_libraries(request_driver PRIVATE weft_static PkgConfig::JANSSON)
set_target_properties(request_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
