set(sources "")

# A request to unroll is only a hint, and which ones clang honours differs by release and target.
add_compile_options($<$<C_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)

# Only a level's own files get its flags, so that one binary runs on every CPU of its architecture.
macro(level_file file)
  list(APPEND sources ${file})
  set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS "${ARGN}")
endmacro()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  level_file(x86/q8_layout.c ${avx2})
  level_file(x86/avx2.c ${avx2})
  level_file(x86/avxvnni.c ${avx2} -mavxvnni)
  level_file(x86/avx512bw.c ${avx512})
  level_file(x86/avx512.c ${avx512} -mavx512vnni)
  level_file(x86/amx.c ${avx512} -mavx512vnni -mamx-tile -mamx-int8)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  # gcc's scheduling before register allocation moves loads up until the tiles spill.
  set(neon $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
  level_file(arm/q8_layout.c)
  level_file(arm/neon.c ${neon})
  level_file(arm/neon_blocks.c ${neon})
  level_file(arm/dotprod_blocks.c ${neon} -march=armv8.2-a+dotprod)
  level_file(arm/dotprod.c ${neon} -march=armv8.2-a+dotprod)
  level_file(arm/i8mm_tiles.c ${neon} -march=armv8.2-a+dotprod+i8mm)
  level_file(arm/i8mm.c ${neon} -march=armv8.2-a+dotprod+i8mm)
endif()

weft_layer(kernel EXCEPT "^(x86|arm)/" SOURCES ${sources} USES wf_format)

# Kernels parse nothing, and tracing their loops would take most of a fuzzer's time.
if(WEFT_FUZZ)
  target_compile_options(wf_kernel_objects PRIVATE -fno-sanitize=fuzzer-no-link)
endif()
