pkg_check_modules(EVENT REQUIRED IMPORTED_TARGET GLOBAL libevent libevent_pthreads)

weft_sources(sources "")
add_library(wf_server STATIC ${sources})
target_link_libraries(wf_server PUBLIC wf_tools PkgConfig::JANSSON PRIVATE wf_hub PkgConfig::EVENT)

# The chat page
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
file(GLOB page_files CONFIGURE_DEPENDS page/[a-z]*.html page/[a-z]*.css page/[a-z]*.js page/[a-z]*.svg)
embed_files(${CMAKE_CURRENT_BINARY_DIR}/page_files.inc ${page_files})
set_source_files_properties(page/page.c PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
