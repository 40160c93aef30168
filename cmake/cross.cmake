# Debian's cross compilers, with the sysroot that scripts/cross unpacks. WEFT_CROSS_COMPILER is gcc or clang.
set(CMAKE_SYSTEM_NAME Linux)
set(triple ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
get_filename_component(CMAKE_SYSROOT ${CMAKE_CURRENT_LIST_DIR}/../build-sysroot/${CMAKE_SYSTEM_PROCESSOR} ABSOLUTE)
set(libraries ${CMAKE_SYSROOT}/usr/lib/${triple})

set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WEFT_CROSS_COMPILER)
if(WEFT_CROSS_COMPILER STREQUAL clang)
  set(CMAKE_C_COMPILER clang)
  set(CMAKE_C_COMPILER_TARGET ${triple})
  set(CMAKE_C_COMPILER_EXTERNAL_TOOLCHAIN /usr) # for the cross gcc's start-up files
else()
  set(CMAKE_C_COMPILER ${triple}-gcc)
endif()

# The compilers would look in the host's own cross C library first, which may be absent or older.
set(CMAKE_C_FLAGS_INIT "-isystem ${CMAKE_SYSROOT}/usr/include/${triple} -isystem ${CMAKE_SYSROOT}/usr/include")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-B${libraries} -L${libraries} -Wl,-rpath-link,${libraries}")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})

set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${libraries}/pkgconfig)
set(ENV{PKG_CONFIG_PATH} "")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${CMAKE_SYSTEM_PROCESSOR} -L ${CMAKE_SYSROOT})
