pkg_check_modules(EVENT REQUIRED IMPORTED_TARGET GLOBAL libevent libevent_pthreads)

add_library(wf_server STATIC)
target_link_libraries(wf_server PUBLIC wf_tools PkgConfig::JANSSON PRIVATE PkgConfig::EVENT)

# HTTP
target_sources(wf_server PRIVATE
  body.c exchange.c fault.c guards.c listener.c log.c random.c routes.c server.c status_routes.c)

# Scheduling
target_sources(wf_server PRIVATE job.c scheduler.c task.c)

# The inner request
target_sources(wf_server PRIVATE fields.c)

# Tool calls

# OpenAI's API

# Other APIs

# The chat page
