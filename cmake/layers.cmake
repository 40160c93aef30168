# Each folder of src/ is a layer, compiled once. wf_NAME links it and the layers that it uses, for the command
# and the tests; libweft holds the same objects.
function(weft_layer name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  add_library(wf_${name}_objects OBJECT ${arg_SOURCES})
  target_link_libraries(wf_${name}_objects PUBLIC ${arg_USES})
  add_library(wf_${name} STATIC $<TARGET_OBJECTS:wf_${name}_objects>)
  target_link_libraries(wf_${name} PUBLIC ${arg_USES})
  list(FILTER arg_USES EXCLUDE REGEX "^wf_")
  set_property(GLOBAL APPEND PROPERTY WEFT_DEPENDENCIES ${arg_USES})
endfunction()
