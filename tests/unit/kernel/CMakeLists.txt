weft_unit_test(test_functions USES wf_base)
weft_unit_test(test_generic_ops USES wf_kernel)
weft_unit_test(test_input_records USES wf_kernel)
weft_unit_test(test_products USES wf_kernel)
weft_unit_test(test_quant_cache USES wf_kernel)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND NOT WEFT_SANITIZE)
  # These objects define the levels' entry points, so the linker never takes the real ones from the archive.
  set(x86 ${PROJECT_SOURCE_DIR}/src/kernel/x86)
  add_library(modelled_levels OBJECT ${x86}/avxvnni.c ${x86}/avx512bw.c ${x86}/avx512.c ${x86}/amx.c
                                     software_model.c)
  target_compile_definitions(modelled_levels PRIVATE WF_SOFTWARE_MODEL="software_model.h")
  target_include_directories(modelled_levels PRIVATE .)
  # Optimised or instrumented, SIMDe's unrolled loops take minutes to compile.
  target_compile_options(modelled_levels PRIVATE -mavx2 -mfma -mf16c -Wno-psabi $<$<C_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed> -O1 -g0)
  weft_unit_test(test_software_model SOURCES $<TARGET_OBJECTS:modelled_levels> USES wf_tools)
endif()
