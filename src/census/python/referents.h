/* What an object keeps alive, and under which names. */
#pragma once

#include "census/python/state.h"

enum link_kind { LINK_ITEM, LINK_ATTRIBUTE, LINK_MEMBER, LINK_KEY, LINK_OWN_DICT, LINK_LOCAL };

struct link {
	enum link_kind kind;
	uint64_t name;     /* a string object; for a member, a C string */
	uint64_t function; /* for a local: its function's name */
};

struct referent_visitor {
	/* `address` may turn out to be no object. */
	void (*visit)(struct referent_visitor *self, uint64_t address, struct link link);
};

void visit_referents(struct census *census, const struct python_type *type, uint64_t object,
		     struct referent_visitor *visitor);
/* A frame's variables, each by a LINK_LOCAL. */
void visit_locals(struct reader *reader, const struct python_frame *frame, struct referent_visitor *visitor);
void visit_words(struct reader *reader, struct span span, struct referent_visitor *visitor);

/* An instance's dict is gone through as its attributes. */
static inline bool has_own_referents(const struct python_type *type, struct link link)
{
	return !type->is_leaf && link.kind != LINK_OWN_DICT;
}
