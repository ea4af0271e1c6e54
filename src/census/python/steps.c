#include "census/python/steps.h"

#include "census/graph/paths.h"
#include "runtimes/python/str.h"

#include <ctype.h>

enum { RECENT_LIMIT = 1 << 16, NAMED_KEY_LIMIT = 1 << 18, KEY_LIMIT_BYTES = 40 };

void steps_init(struct steps *steps, struct reader *reader, struct table *texts)
{
	*steps = (struct steps){ reader, texts, TABLE_OF(uint32_t) };
}

void steps_deinit(struct steps *steps)
{
	table_deinit(&steps->recent);
}

/* Anything else may be the user's data. */
static bool looks_like_name(const char *key)
{
	for (const char *c = key; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("_.-", *c) && !(*c & 0x80))
			return false;
	return *key && !isdigit((unsigned char)*key) && strlen(key) <= KEY_LIMIT_BYTES;
}

char *local_text(struct reader *reader, struct link link)
{
	scoped_vec byte_vec name = { 0 };
	scoped_vec byte_vec function = { 0 };
	return string_append(reader, link.name, &name) && string_append(reader, link.function, &function)
		       ? text_format("local %s in %s()", name.items, function.items)
		       : NULL;
}

static char *step_text(struct reader *reader, const struct python_type *holder, struct link link)
{
	scoped_vec byte_vec name = { 0 };
	scoped_free char *local = link.kind == LINK_LOCAL ? local_text(reader, link) : NULL;
	if (local)
		return text_format("%s's %s", holder->name, local);
	scoped_free char *member = link.kind == LINK_MEMBER ? c_string_read(reader, link.name) : NULL;
	if (member || link.kind == LINK_OWN_DICT)
		return text_format("%s.%s", holder->name, member ? member : "__dict__");
	if (link.kind == LINK_ITEM || link.kind == LINK_MEMBER || !string_append(reader, link.name, &name) ||
	    !looks_like_name((char *)name.items))
		return text_copy(holder->name);
	return text_format(link.kind == LINK_KEY ? "%s['%s']" : "%s.%s", holder->name, name.items);
}

uint32_t steps_name(struct steps *steps, const struct python_type *holder, struct link link)
{
	if (table_count(steps->texts) > NAMED_KEY_LIMIT && link.kind == LINK_KEY)
		link = (struct link){ .kind = LINK_ITEM };
	if (table_count(&steps->recent) > RECENT_LIMIT)
		table_deinit(&steps->recent);
	bool added;
	uint64_t key[] = { link.kind, (uintptr_t)holder, link.name, link.function };
	uint32_t *id = table_put(&steps->recent, key, sizeof key, &added);
	if (added) {
		scoped_free char *text = step_text(steps->reader, holder, link);
		*id = text_id(steps->texts, text);
	}
	return *id;
}
