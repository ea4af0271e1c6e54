/* What an object keeps alive, and under which names. */
#pragma once

#include "census/python/sizes.h"

enum link_kind { LINK_ITEM, LINK_ATTRIBUTE, LINK_MEMBER, LINK_KEY, LINK_OWN_DICT };

struct link {
	enum link_kind kind;
	uint64_t name; /* a string object; for a member, a C string */
};

struct referent_visitor {
	/* `address` may turn out to be no object. */
	void (*visit)(struct referent_visitor *self, uint64_t address, struct link link);
};

void visit_referents(struct types *types, const struct python_type *type, uint64_t object,
		     struct referent_visitor *visitor);
void visit_words(struct reader *reader, struct span span, struct referent_visitor *visitor);

/* An instance's dict is gone through as its attributes. */
static inline bool has_own_referents(const struct python_type *type, struct link link)
{
	return !type->is_leaf && link.kind != LINK_OWN_DICT;
}
