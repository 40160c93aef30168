// Tells the compiler which loops of a kernel to unroll.
#pragma once

// For loops over registers, whose bounds are constants once they are inlined.
#ifdef __SANITIZE_ADDRESS__ // instrumented and unrolled, the kernels take minutes to compile
#define UNROLLED
#define ROLLED
#elif defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#define ROLLED _Pragma("GCC unroll 1")
#endif
