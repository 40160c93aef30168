# A project that uses an installed weft.
cmake_minimum_required(VERSION 3.18)
project(user C)

find_package(weft 999 QUIET)
if(weft_FOUND)
  message(FATAL_ERROR "weft ${weft_VERSION} passes for release 999")
endif()
find_package(weft 0.1 REQUIRED)
find_package(weft REQUIRED) # as a second dependency might

foreach(kind weft shared static)
  add_executable(minimal_${kind} ../../../examples/minimal.c)
  target_link_libraries(minimal_${kind} PRIVATE weft::${kind})
endforeach()
