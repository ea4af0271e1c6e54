/* System calls: their names, and what a ptrace stop does to each. */
#pragma once

#include "target/registers.h"

enum { SYSCALL_ARGUMENTS = 6, NO_SYSCALL = -1 };

/* The kernel's private results for a call that it will begin again. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

struct system_call {
	int number;
	uint64_t arguments[SYSCALL_ARGUMENTS];
};

/* NULL if unknown. */
const char *syscall_name(int number);

int syscall_argument_register(int index);

/* A stop makes this call fail with EINTR while it waits, and it has then done nothing. */
bool syscall_is_fragile(int number);

/* After failing with EINTR, the call can be made again. */
bool syscall_is_repeatable(const struct system_call *call);

/* A thread blocked in this call can be stopped and will wait on, to the same deadline. */
bool syscall_ignores_stop(const struct system_call *call);

/* A stop costs the call nothing but a fresh start of its timeout. */
bool syscall_only_waits(int number);
