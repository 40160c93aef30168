# The package's library: libweft, the hub and native.c. With links to the modules beside it, this folder of
# the build can be put on PYTHONPATH.
if(NOT TARGET wf_hub)
  pkg_check_modules(DOWNLOADS QUIET libcurl libcrypto)
  set(WEFT_DOWNLOADS "${DOWNLOADS_FOUND}" CACHE BOOL "Download models by name; needs libcurl and libcrypto")
  add_subdirectory(../app/hub ${PROJECT_BINARY_DIR}/app/hub)
endif()

add_library(weft_python MODULE native.c $<TARGET_PROPERTY:weft_shared,SOURCES>)
target_link_libraries(weft_python PRIVATE wf_hub)
target_link_options(weft_python PRIVATE $<TARGET_PROPERTY:weft_shared,LINK_OPTIONS>)
set_target_properties(weft_python PROPERTIES OUTPUT_NAME weft LIBRARY_OUTPUT_DIRECTORY weft)
install(TARGETS weft_python DESTINATION weft COMPONENT python EXCLUDE_FROM_ALL)

if(NOT SKBUILD)
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} weft/*.py)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/weft)
  foreach(module IN LISTS modules)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
  endforeach()
endif()
