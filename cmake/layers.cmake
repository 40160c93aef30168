# Sets `result` to the C files in and below the current folder, but those whose path matches `except`.
function(weft_sources result except)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} [a-z]*.c)
  if(except)
    list(FILTER found EXCLUDE REGEX ${except})
  endif()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# Each folder of src/ is a layer, compiled once. wf_NAME links it and the layers that it uses, for the command
# and the tests; libweft holds the same objects. SOURCES picks among the files that EXCEPT leaves out.
function(weft_layer name)
  cmake_parse_arguments(arg "" "EXCEPT" "SOURCES;USES" ${ARGN})
  weft_sources(sources "${arg_EXCEPT}")
  add_library(wf_${name}_objects OBJECT ${sources} ${arg_SOURCES})
  target_link_libraries(wf_${name}_objects PUBLIC ${arg_USES})
  add_library(wf_${name} STATIC $<TARGET_OBJECTS:wf_${name}_objects>)
  target_link_libraries(wf_${name} PUBLIC ${arg_USES})
  list(FILTER arg_USES EXCLUDE REGEX "^wf_")
  set_property(GLOBAL APPEND PROPERTY WEFT_DEPENDENCIES ${arg_USES})
endfunction()
