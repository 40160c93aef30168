option(WEFT_DOWNLOADS "Download models by name; needs libcurl and libcrypto" ON)

if(WEFT_DOWNLOADS)
  pkg_check_modules(CURL REQUIRED IMPORTED_TARGET GLOBAL libcurl)
  pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET GLOBAL libcrypto)
  weft_sources(sources absent)
  add_library(wf_hub STATIC ${sources})
  target_link_libraries(wf_hub PRIVATE PkgConfig::CRYPTO PkgConfig::CURL)
else()
  add_library(wf_hub STATIC absent.c ollama.c spec.c)
endif()
find_package(Iconv REQUIRED) # for tools/text_file.c
target_link_libraries(wf_hub PUBLIC wf_tools Iconv::Iconv)
