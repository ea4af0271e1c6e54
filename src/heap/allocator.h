/* A process's allocator: whether it can be hooked, where its functions are, and which slots lead to them. */
#pragma once

#include "base/table.h"
#include "heap/stub/area.h"
#include "target/code_map.h"
#include "target/process.h"

/* A slot of a module's global offset table, or a variable, that is initialised to a hooked function. */
struct import {
	uint64_t address; /* link-time */
	enum hook hook;
	uint32_t relocation; /* its type */
};

struct module_imports {
	bool read;
	VEC(struct import) imports;
	struct function_place {
		uint64_t address, size;
	} defines[HOOK_COUNT];
};

struct allocator {
	VEC(struct module_imports) modules; /* by id */
	uint64_t loader_state;              /* the dynamic linker's r_debug */
	struct function_place real[HOOK_COUNT];
	const struct module *home; /* of malloc */
	struct region anchors[2];  /* the program and `home`, by which an exec is noticed */
	uint64_t padding;          /* unused bytes after some code, for the trampoline */
};

/* Only reads. The error says why the process must not be hooked. */
must_check bool allocator_examine(struct allocator *allocator, const struct process *process,
				  const struct code_map *code, bool despite_seccomp, struct error *err);
void allocator_deinit(struct allocator *allocator);

const struct module_imports *allocator_imports(struct allocator *allocator, const struct module *module);

/* The addresses of the dynamic linker's list of modules, in its order. */
void allocator_list_links(const struct allocator *allocator, pid_t tid, word_vec *links);

/* As musl's calloc calls malloc: that allocation is counted at the outer call. */
bool allocator_contains(const struct allocator *allocator, uint64_t address);

static inline bool hook_is_mapping(enum hook hook)
{
	return hook == HOOK_MMAP || hook == HOOK_MREMAP || hook == HOOK_MUNMAP;
}
