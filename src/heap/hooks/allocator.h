/* A process's allocator: whether it can be hooked, and where its functions are. */
#pragma once

#include "heap/hooks/links.h"
#include "heap/hooks/pymalloc.h"
#include "proc/process.h"

struct allocator {
	struct linker linker;
	struct function_place {
		uint64_t address, size;
	} real[HOOK_COUNT];
	const struct module *home; /* of malloc */
	struct region anchors[2];  /* the program and `home`, by which an exec is noticed */
	uint64_t padding;          /* unused bytes after some code, for the trampoline */
	struct pymalloc pymalloc;
	bool despite_seccomp;
};

/* Only reads. The error says why the process must not be hooked. `python` may be NULL. */
must_check bool allocator_examine(struct allocator *allocator, const struct process *process,
				  struct space *space, const struct build *python, bool despite_seccomp,
				  struct error *err);
void allocator_deinit(struct allocator *allocator);

/* The part of that which may change at any time. */
must_check bool allocator_check_thread(const struct allocator *allocator, pid_t tid, struct error *err);

/* As musl's calloc calls malloc: that allocation is counted at the outer call. */
bool allocator_contains(const struct allocator *allocator, uint64_t address);
