weft_layer(engine USES wf_model wf_text)
pkg_check_modules(XXHASH REQUIRED libxxhash>=0.8) # only its header is used
target_include_directories(wf_engine_objects SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
