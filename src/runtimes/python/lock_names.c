#include "runtimes/python/lock_names.h"

#include "base/text.h"
#include "runtimes/python/dict.h"
#include "runtimes/python/members.h"
#include "runtimes/python/str.h"
#include "runtimes/python/variables.h"

enum { FRAME_LIMIT = 8, STEP_LIMIT = 8192, ENTRY_LIMIT = 2048, ATTRIBUTE_LIMIT = 256 };

struct search {
	struct types *types;
	uint64_t object;
	int64_t steps_left;
};

bool frame_implements_locks(const struct python_frame *frame)
{
	static const char *const endings[] = { "/threading.py", "/queue.py", "/Queue.py",
					       "/concurrent/futures/_base.py",
					       "<frozen importlib._bootstrap>" };
	for (size_t i = 0; frame->code && i < COUNT_OF(endings); i++)
		if (text_ends(frame->code->file, endings[i]))
			return true;
	return false;
}

static char *text_of(struct reader *reader, uint64_t string)
{
	scoped_vec byte_vec text = { 0 };
	return string_append(reader, string, &text) ? text_copy((char *)text.items) : NULL;
}

static char *key_of(struct search *search, struct dict_cursor dict, uint64_t limit)
{
	dict.count = MIN(dict.count, limit);
	search->steps_left -= (int64_t)dict.count;
	for (struct dict_item item; dict_next(&dict, &item);)
		if (item.value == search->object)
			return text_of(dict.reader, item.key);
	return NULL;
}

/* Of an instance, of its class, or of a class or a module. */
static char *attribute_of(struct search *search, uint64_t holder)
{
	struct reader *reader = search->types->reader;
	const struct python_type *type =
		search->steps_left-- > 0 ? types_of_object(search->types, holder) : NULL;
	if (!type || type->is_leaf)
		return NULL;
	char *name = key_of(search, attributes_open(reader, holder, &(uint64_t){ 0 }), ATTRIBUTE_LIMIT);
	if (name || !type->on_heap)
		return name;
	struct member_cursor members = members_open(reader, type->address, holder);
	for (struct member member; search->steps_left-- > 0 && member_next(&members, &member);)
		if (member.value == search->object)
			return c_string_read(reader, member.name);
	return key_of(search, dict_open(reader, read_word(reader, type->address, reader->layout->type_dict)),
		      ATTRIBUTE_LIMIT);
}

static char *path_through(struct search *search, uint64_t name, uint64_t holder)
{
	scoped_free char *attribute = attribute_of(search, holder);
	scoped_free char *variable = attribute ? text_of(search->types->reader, name) : NULL;
	return variable ? text_format("%s.%s", variable, attribute) : NULL;
}

static struct dict_cursor globals_of(struct reader *reader, const struct python_frame *frame)
{
	return dict_open(reader, read_word(reader, frame->address, reader->layout->frame_globals));
}

static char *among_globals(struct search *search, const struct python_frame *frame)
{
	return key_of(search, globals_of(search->types->reader, frame), ENTRY_LIMIT);
}

static char *among_locals(struct search *search, const struct python_frame *frame)
{
	scoped_vec frame_variables variables = { 0 };
	frame_list_variables(search->types->reader, frame, &variables);
	vec_each (variable, &variables)
		if (variable->value == search->object)
			return text_of(search->types->reader, variable->name);
	char *name = NULL;
	for (size_t i = 0; !name && i < variables.count; i++)
		name = path_through(search, variables.items[i].name, variables.items[i].value);
	return name;
}

static char *inside_globals(struct search *search, const struct python_frame *frame)
{
	struct dict_cursor globals = globals_of(search->types->reader, frame);
	globals.count = MIN(globals.count, ENTRY_LIMIT);
	char *name = NULL;
	for (struct dict_item item; !name && search->steps_left > 0 && dict_next(&globals, &item);)
		name = path_through(search, item.key, item.value);
	return name;
}

char *lock_name_find(struct types *types, const python_frames *frames, uint64_t object)
{
	/* A global comes first, since it is the same for every thread, as an argument is not. */
	static char *(*const places[])(struct search *, const struct python_frame *) = { among_globals,
											 among_locals,
											 inside_globals };
	for (size_t place = 0; place < COUNT_OF(places); place++) {
		struct search search = { types, object, STEP_LIMIT };
		for (size_t i = 0; i < MIN(frames->count, FRAME_LIMIT) && search.steps_left > 0; i++) {
			char *name = frame_implements_locks(&frames->items[i])
					     ? NULL
					     : places[place](&search, &frames->items[i]);
			if (name)
				return name;
		}
	}
	return NULL;
}
