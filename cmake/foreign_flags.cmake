# Overrules whatever in CFLAGS or in a parent project would change weft's results or slow it down. Options added
# here follow theirs on the command line, and apply to weft's folders only.
set(CMAKE_UNITY_BUILD OFF)                  # each level's file has flags of its own
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF) # it would inline our arithmetic into code with other rules
set(foreign_flags "${CMAKE_C_FLAGS}")
foreach(type IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
  string(TOUPPER ${type} type)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_${type} OFF)
  string(APPEND foreign_flags " ${CMAKE_C_FLAGS_${type}}")
endforeach()

if(NOT top_level)
  option(WEFT_OPTIMIZE "Optimise weft whatever the build type" ON)
  if(NOT WEFT_WERROR)
    add_compile_options(-w) # the parent's choice of warnings is for its own code
  endif()
endif()
if(WEFT_OPTIMIZE)
  add_compile_definitions(NDEBUG)
endif()
if(WEFT_OPTIMIZE OR foreign_flags MATCHES "-Ofast")
  add_compile_options(-O3)
  add_link_options(-O3)
endif()

if(NOT top_level OR foreign_flags MATCHES "(^| )-(f|m|Ofast)")
  set(exact -fno-fast-math -fno-unsafe-math-optimizations)
  add_compile_options(${exact} -fno-lto $<$<C_COMPILER_ID:GNU>:-fno-single-precision-constant>)
  add_link_options(${exact}) # or loading libweft.so would make the whole process flush denormals
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    # The level is chosen at run time. Given FMA, gcc's vectoriser can fuse in spite of -ffp-contract=off.
    add_compile_options(-march=x86-64 -mtune=generic -mno-avx -mfpmath=sse)
  endif()
endif()
