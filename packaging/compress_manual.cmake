# CPack runs this on the staged files. Debian keeps man pages compressed.
if(CPACK_GENERATOR STREQUAL "DEB")
  file(GLOB_RECURSE pages ${CPACK_TEMPORARY_DIRECTORY}/weft.1)
  foreach(page IN LISTS pages)
    execute_process(COMMAND gzip -9 --no-name ${page} COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endif()
