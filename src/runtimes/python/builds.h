/* Finding the interpreter among a process's modules. Each module is examined once. */
#pragma once

#include "runtimes/python/reader.h"
#include "space/space.h"

struct builds {
	VEC(struct examined {
		bool done;
		struct build *build;
	}) modules;               /* by id */
	struct error unsupported; /* the last Python that was passed over, or "" */
};

void builds_deinit(struct builds *builds);

/* Call before the modules are released. */
void builds_forget(struct builds *builds, const module_vec *retired);

/* Sets the reader's build, layout and bias. Fails if the process has no supported Python. */
must_check bool builds_find(struct builds *builds, const struct space *space, struct reader *reader);
