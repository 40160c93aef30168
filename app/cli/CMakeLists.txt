option(WEFT_DOWNLOADS "Download models by name; needs libcurl and libcrypto" ON)
option(WEFT_SERVER "The server; needs libevent" ON)
option(WEFT_MPI "Split a model over several machines; needs MPI" OFF)
option(WEFT_EDITING "Line editing and history in chat; needs libedit" ON)

add_executable(weft
  main.c help.c input.c json_output.c load.c option_values.c options.c parse.c suggest.c terminal.c
  llama_config.c llama_options.c llama_page.c llama_table_answers.c llama_table_running.c llama_table_server.c
  settle.c
  chat.c chat_commands.c chat_history.c chat_prompt.c chat_reader.c chat_reply.c chat_screen.c
  bus_error.c constraint.c destination.c generator.c piped.c ranks.c sampling.c
  check.c complete.c imatrix.c info.c list.c perplexity.c pull.c quantize.c serve.c template.c tokenize.c
  embed.c embed_output.c manual.c
  bench.c bench_compare.c bench_report.c bench_result.c bench_runner.c statistics.c)
find_package(Iconv REQUIRED)
target_link_libraries(weft PRIVATE wf_tools PkgConfig::JANSSON Iconv::Iconv)
set_target_properties(weft PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(WEFT_DOWNLOADS)
  pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
  pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)
  target_sources(weft PRIVATE
    hub.c hub_cache.c hub_choose.c hub_fetch.c hub_files.c hub_folder.c hub_http.c hub_listing.c
    hub_remove.c hub_repo.c hub_store.c hub_survey.c)
  target_link_libraries(weft PRIVATE PkgConfig::CRYPTO PkgConfig::CURL)
else()
  target_sources(weft PRIVATE hub_absent.c)
endif()

if(WEFT_EDITING)
  pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
  target_sources(weft PRIVATE chat_editor.c)
  target_link_libraries(weft PRIVATE PkgConfig::EDIT)
else()
  target_sources(weft PRIVATE chat_editor_absent.c)
endif()

if(WEFT_MPI)
  find_package(MPI REQUIRED COMPONENTS C)
  # A target of its own keeps MPI's flags from the other files.
  add_library(wf_mpi STATIC ranks_mpi.c)
  target_link_libraries(wf_mpi PRIVATE MPI::MPI_C wf_tools)
  target_link_libraries(weft PRIVATE wf_mpi)
else()
  target_sources(weft PRIVATE ranks_absent.c)
endif()

if(WEFT_SERVER)
  add_subdirectory(../server ${PROJECT_BINARY_DIR}/app/server)
  target_sources(weft PRIVATE serve_guards.c serve_start.c)
  target_link_libraries(weft PRIVATE wf_server)
else()
  target_sources(weft PRIVATE serve_absent.c)
endif()
