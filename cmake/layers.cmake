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

# libweft.a and libweft.so, from the layers named.
function(weft_libraries)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:wf_\\0_objects>" OUTPUT_VARIABLE objects)
  get_property(dependencies GLOBAL PROPERTY WEFT_DEPENDENCIES)
  add_library(weft_static STATIC ${objects})
  add_library(weft_shared SHARED ${objects})
  foreach(library weft_static weft_shared)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME weft)
    target_include_directories(${library} INTERFACE ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(${library} PRIVATE ${dependencies})
  endforeach()
endfunction()
