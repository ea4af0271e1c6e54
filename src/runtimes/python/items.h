/* The first few items of a container, and the first few attributes of an object. */
#pragma once

#include "runtimes/python/dict.h"
#include "runtimes/python/types.h"

enum { ITEM_LIMIT = 16 };

struct items {
	struct dict_item items[ITEM_LIMIT]; /* only a dict's have keys */
	size_t count;
	bool has_more;
};

/* For a tuple, a list, a set or a dict. False if it is damaged, or is just being changed. */
must_check bool items_read(struct reader *reader, uint64_t object, enum shape shape, struct items *items);

/* Below 0 for most names. The higher it is, the more the key or attribute tells of what a request is for. */
int name_interest(const char *name);
