/* The roots of Python's objects, under the names that a user knows them by, from the most lasting to the
 * least. */
#pragma once

#include "census/python/referents.h"
#include "census/python/state.h"

struct root_visitor {
	struct referent_visitor referents;
	/* What `referents` is given next belongs to a root of this name. */
	void (*begin_root)(struct root_visitor *self, const char *name);
	/* After each kind of root. A loop variable is seldom the reason why something is kept. */
	bool (*end_rank)(struct root_visitor *self, struct error *err);
};

must_check bool visit_named_roots(struct census *census, struct root_visitor *visitor, struct error *err);

/* The type of the object at `address`; NULL if there is none, or if it has been given before. */
struct python_type *mark_object(struct census *census, uint64_t address);
