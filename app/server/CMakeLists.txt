pkg_check_modules(EVENT REQUIRED IMPORTED_TARGET GLOBAL libevent libevent_pthreads)

add_library(wf_server STATIC)
target_link_libraries(wf_server PUBLIC wf_tools PkgConfig::JANSSON PRIVATE PkgConfig::EVENT)

# HTTP
target_sources(wf_server PRIVATE
  body.c claim.c connections.c dispatch.c event_memory.c exchange.c exchange_json.c fault.c guards.c head.c
  json_memory.c keys.c listener.c log.c model_watch.c random.c routes.c server.c status_routes.c)

# Scheduling
target_sources(wf_server PRIVATE batching.c job.c scheduler.c task.c)

# The inner request
target_sources(wf_server PRIVATE
  ask.c ask_chat.c ask_options.c ask_sampling.c fields.c logprobs.c readout.c reply.c reply_draft.c)

# Tool calls
target_sources(wf_server PRIVATE tool_use.c)

include(apis.cmake)

# The chat page
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
file(GLOB page_files CONFIGURE_DEPENDS page/[a-z]*.html page/[a-z]*.css page/[a-z]*.js page/[a-z]*.svg)
embed_files(${CMAKE_CURRENT_BINARY_DIR}/page_files.inc ${page_files})
set_source_files_properties(page.c PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
target_sources(wf_server PRIVATE page.c)
