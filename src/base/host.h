/* What the machine can spare. */
#pragma once

#include <stdint.h>

/* The least of what the kernel, pidprof's control group and its address space limit leave it. */
uint64_t host_available_bytes(void);

/* What pidprof has mapped, which is what ulimit -v counts. */
uint64_t host_address_space_bytes(void);
