/* The names of the kernel's functions, for a blocked thread's stack or for an address. Both need privilege.
 */
#pragma once

#include "base/table.h"
#include "proc/thread.h"

/* Start it zeroed. The names that it gives last as long as it does. */
struct kernel_names {
	struct table names;
	VEC(struct kernel_symbol {
		uint64_t address;
		const char *name;
	}) symbols;
};

typedef VEC(const char *) kernel_stack; /* innermost first */

void kernel_names_deinit(struct kernel_names *names);

/* Takes a tenth of a second. False if the kernel hides its addresses. */
must_check bool kernel_names_load_symbols(struct kernel_names *names);

const char *kernel_name_of(const struct kernel_names *names, uint64_t address);

/* False, with the stack left empty, if it may not be read. */
bool kernel_stack_read(struct kernel_names *names, const struct thread_files *thread, kernel_stack *stack);

bool kernel_stacks_are_readable(void);

enum kernel_place { PLACE_UNKNOWN, PLACE_IN_CALL, PLACE_LEAVING_KERNEL };

/* Where a thread that waits for a CPU was preempted. */
enum kernel_place kernel_stack_place(const kernel_stack *stack);
