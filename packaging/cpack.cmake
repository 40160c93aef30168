# `cpack` packs what `cmake --install` gives: as a tarball, and as a .deb where dpkg's tools are at hand.
set(CPACK_GENERATOR TGZ)
find_program(WEFT_SHLIBDEPS dpkg-shlibdeps)
mark_as_advanced(WEFT_SHLIBDEPS)
if(WEFT_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()

string(TOLOWER weft-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_PACKAGE_FILE_NAME)
if(NOT CPACK_PACKAGE_CONTACT)
  set(CPACK_PACKAGE_CONTACT "The weft authors")
endif()
set(CPACK_PACKAGE_VENDOR "The weft authors")
set(CPACK_PACKAGE_DESCRIPTION
"weft runs GGUF and Hugging Face language models, with the same results on every
instruction set and thread count. This package has the weft command, the shared
and static libraries, and the header.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE) # whatever the umask
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/build[^/]*/" "/__pycache__/" "/\\.[a-z]+_cache/")
set(CPACK_SOURCE_GENERATOR TGZ)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
if(WEFT_DOWNLOADS)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
endif()
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/compress_manual.cmake)
include(CPack)
