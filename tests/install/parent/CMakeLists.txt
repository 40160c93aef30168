# A C++ project that builds weft within itself, with settings that weft must not take over.
cmake_minimum_required(VERSION 3.18)
project(parent CXX)

set(CMAKE_UNITY_BUILD ON)
add_compile_options(-ffast-math -Werror -Wconversion)
file(WRITE ${PROJECT_BINARY_DIR}/own/base/error.h "#error not for weft\n")
include_directories(${PROJECT_BINARY_DIR}/own)
get_filename_component(tree ../../.. ABSOLUTE)

set(settings CMAKE_BUILD_TYPE CMAKE_CXX_FLAGS CMAKE_C_STANDARD CMAKE_POSITION_INDEPENDENT_CODE BUILD_SHARED_LIBS
             CMAKE_EXPORT_COMPILE_COMMANDS CMAKE_PROJECT_VERSION CMAKE_INSTALL_LIBDIR CMAKE_UNITY_BUILD)
foreach(name IN LISTS settings)
  set(before_${name} "${${name}}")
endforeach()

if(FETCH)
  include(FetchContent)
  FetchContent_Declare(weft SOURCE_DIR ${tree})
  FetchContent_MakeAvailable(weft)
else()
  add_subdirectory(${tree} weft)
endif()

foreach(name IN LISTS settings)
  if(NOT "${${name}}" STREQUAL "${before_${name}}")
    message(FATAL_ERROR "weft changed ${name} to '${${name}}'")
  endif()
endforeach()
if(NOT TARGET weft::shared OR NOT TARGET weft::static)
  message(FATAL_ERROR "a target of find_package(weft) is missing")
endif()

configure_file(../logits.c logits.cpp COPYONLY)
add_executable(logits ${PROJECT_BINARY_DIR}/logits.cpp)
target_link_libraries(logits PRIVATE weft::weft)
