/* Finding the interpreter's unexported functions, by following the code of exported ones. */
#pragma once

#include "base/span.h"
#include "space/module.h"

/* A function, and the part of it that the compiler moved out as cold. Either may be empty. */
struct split_function {
	struct span hot, cold;
};

/* A second copy of the collector is one that the compiler has specialised for other arguments. */
enum { COLLECTOR_COPIES = 3 };

struct split_function split_function_at(const struct module *module, struct span hot);

static inline bool split_function_holds(const struct split_function *function, uint64_t address)
{
	return (address >= function->hot.start && address < function->hot.end) ||
	       (address >= function->cold.start && address < function->cold.end);
}

/*
 * Finds the function that runs a garbage collection. `collect` is PyGC_Collect, `triggers` are the functions
 * from which an automatic collection starts, and `exported` is sorted.
 */
void collector_find(const struct module *module, uint64_t collect, const word_vec *triggers,
		    const word_vec *exported, struct split_function copies[COLLECTOR_COPIES]);
