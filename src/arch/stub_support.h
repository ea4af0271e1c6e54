/* The stub cannot call through struct arch, so its CPU is chosen when it is compiled. */
#pragma once

#ifdef __x86_64__
#include "arch/x86_64/stub_support.h"
#elif defined(__aarch64__)
#include "arch/arm64/stub_support.h"
#endif
