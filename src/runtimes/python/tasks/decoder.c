#include "runtimes/python/tasks/decoder.h"

#include "base/text.h"
#include "runtimes/python/dict.h"
#include "runtimes/python/members.h"
#include "runtimes/python/str.h"

enum { WORD = sizeof(uint64_t), BASE_LIMIT = 64, ATTRIBUTE_LIMIT = 512 };

static const struct known_class {
	const char *name;
	enum role role;
	const char *wrapped;
} known_classes[] = {
	{ "_asyncio.Task", ROLE_C_TASK, NULL },
	{ "_asyncio.Future", ROLE_C_FUTURE, NULL },
	{ "_asyncio.FutureIter", ROLE_FUTURE_ITERATOR, NULL },
	{ "asyncio.tasks.Task", ROLE_PYTHON_TASK, NULL },
	{ "asyncio.futures.Future", ROLE_PYTHON_FUTURE, NULL },
	{ "asyncio.taskgroups.TaskGroup", ROLE_TASK_GROUP, NULL },
	{ "tornado.concurrent.Future", ROLE_TORNADO_FUTURE, NULL },
	{ "tornado.gen.Runner", ROLE_TORNADO_RUNNER, NULL },
	{ "greenlet.greenlet", ROLE_GREENLET, NULL },
	{ "generator", ROLE_GENERATOR, NULL },
	{ "coroutine", ROLE_GENERATOR, NULL },
	{ "iterable_coroutine", ROLE_GENERATOR, NULL }, /* Cython's, as in uvloop */
	{ "async_generator", ROLE_GENERATOR, NULL },
	{ "coroutine_wrapper", ROLE_WRAPPER, NULL },
	{ "async_generator_asend", ROLE_WRAPPER, NULL },
	{ "async_generator_athrow", ROLE_WRAPPER, NULL },
	{ "anext_awaitable", ROLE_WRAPPER, NULL },
	{ "TaskWakeupMethWrapper", ROLE_WRAPPER, NULL },
	{ "types._GeneratorWrapper", ROLE_WRAPPER, "_GeneratorWrapper__wrapped" },
	{ "asyncio.coroutines.CoroWrapper", ROLE_WRAPPER, "gen" },
	{ "aiohttp.client._BaseRequestContextManager", ROLE_WRAPPER, "_coro" },
	{ "weakref", ROLE_WEAK_REFERENCE, NULL },
	{ "weakref.ReferenceType", ROLE_WEAK_REFERENCE, NULL },
	{ "function", ROLE_FUNCTION, NULL },
	{ "method", ROLE_METHOD, NULL },
	{ "instancemethod", ROLE_METHOD, NULL },
	{ "builtin_function_or_method", ROLE_BUILTIN, NULL },
	{ "functools.partial", ROLE_PARTIAL, NULL },
};

void decoder_init(struct task_decoder *decoder, struct reader *reader)
{
	types_init(&decoder->types, reader);
	decoder->classes = TABLE_OF(struct object_class);
	decoder_read_through(decoder, reader, reader);
}

void decoder_deinit(struct task_decoder *decoder)
{
	types_deinit(&decoder->types);
	table_deinit(&decoder->classes);
}

void decoder_read_through(struct task_decoder *decoder, struct reader *plain, struct reader *watched)
{
	decoder->layout = plain->layout;
	decoder->plain = decoder->types.reader = plain;
	decoder->watched = watched;
}

bool is_dotted_name(const char *name, const char *wanted)
{
	return text_equal(name, wanted) ||
	       (text_ends(name, wanted) && name[strlen(name) - strlen(wanted) - 1] == '.');
}

static const struct known_class *find_known(const char *name)
{
	/* Cython's own coroutines and wrappers are named as Python's are, from Cython 3 after its version. */
	if (text_starts(name, "_cython_") && strchr(name, '.'))
		name = strchr(name, '.') + 1;
	for (const struct known_class *known = known_classes; known < known_classes + COUNT_OF(known_classes);
	     known++)
		if (strchr(known->name, '.') ? is_dotted_name(name, known->name)
					     : text_equal(name, known->name))
			return known;
	return NULL;
}

/* The offset of the slot or C field whose name ends so, or 0. */
static int member_offset(struct reader *reader, uint64_t type, const char *name,
			 bool (*matches)(const char *, const char *))
{
	struct member member;
	for (struct member_cursor cursor = members_open(reader, type, 0); member_next(&cursor, &member);) {
		scoped_free char *found = c_string_read(reader, member.name);
		if (found && matches(found, name))
			return member.offset;
	}
	return 0;
}

/*
 * No header has asyncio's structures, and patch releases have added fields to the future. But its state is
 * always just before its dict or, once it has none, its last word; and a task's own fields follow.
 */
static bool lay_out_future(struct reader *reader, uint64_t type, struct object_class *class)
{
	const struct layout *layout = reader->layout;
	int size = read_int(reader, type, layout->type_basic_size),
	    dict = read_int(reader, type, layout->type_dict_offset);
	class->state = dict > 0 ? dict - 2 * WORD : size - WORD;
	class->first_callback = layout->version >= 307 ? field_at(layout, 1) : 0;
	class->callbacks = field_at(layout, layout->version >= 307 ? 3 : 1);
	return layout->version <= 312 ? class->state > class->callbacks && class->state < size
				      : size == field_at(layout, layout->version == 313 ? 11 : 12);
}

static bool lay_out_task(struct reader *reader, uint64_t type, struct object_class *class)
{
	const struct layout *layout = reader->layout;
	uint64_t future = read_word(reader, type, layout->type_base);
	int version = layout->version, start = read_int(reader, future, layout->type_basic_size);
	int own_words = version == 306                     ? 3
			: version == 307                   ? 4
			: version <= 310 || version == 313 ? 5
			: version <= 312                   ? 6
							   : 7 + layout->free_threaded;
	class->waiter = start + (version >= 313 ? WORD : 0);
	class->coroutine = class->waiter + WORD;
	class->task_name = version >= 308 ? class->coroutine + WORD : 0;
	return lay_out_future(reader, future, class) &&
	       read_int(reader, type, layout->type_basic_size) == start + own_words * WORD;
}

static void lay_out(struct task_decoder *decoder, struct object_class *class)
{
	struct reader *reader = decoder->plain;
	const struct python_type *base =
		types_find(&decoder->types, read_word(reader, class->base, reader->layout->type_base));
	/* In 3.6 the task in Python builds on the future in C. */
	bool is_mixed = class->role == ROLE_PYTHON_TASK && base && text_equal(base->name, "_asyncio.Future");
	if ((class->role == ROLE_C_TASK && !lay_out_task(reader, class->base, class)) ||
	    (is_mixed && !lay_out_future(reader, base->address, class)) ||
	    (class->role == ROLE_C_FUTURE && !lay_out_future(reader, class->base, class)))
		class->role = ROLE_UNKNOWN_LAYOUT;
	if (class->role != ROLE_GENERATOR)
		return;
	/* Python's own work out what they await, and so have no field for it. */
	class->awaited = MAX(member_offset(reader, class->base, "_await", text_ends),
			     member_offset(reader, class->base, "gi_yieldfrom", text_equal));
	if (!class->awaited)
		return;
	class->role = ROLE_CYTHON_COROUTINE;
	/* Not every kind publishes its code. That follows its name, its qualified name and its module's. */
	int module = member_offset(reader, class->base, "__module__", text_equal);
	class->code = member_offset(reader, class->base, "_code", text_ends);
	if (!class->code)
		class->code = module ? module + WORD : class->awaited + 4 * WORD;
}

static void learn(struct task_decoder *decoder, const struct python_type *type, struct object_class *class)
{
	*class = (struct object_class){ .role = ROLE_OTHER, .name = type->name };
	for (int i = 0; type && i < BASE_LIMIT; i++) {
		const struct known_class *known = find_known(type->name);
		if (known) {
			class->role = known->role;
			class->wrapped = known->wrapped;
			class->base = type->address;
			lay_out(decoder, class);
			return;
		}
		type = types_find(&decoder->types,
				  read_word(decoder->plain, type->address, decoder->layout->type_base));
	}
}

const struct object_class *class_of(struct task_decoder *decoder, uint64_t object)
{
	static const struct object_class none = { .role = ROLE_NONE };
	const struct python_type *type =
		type_of(decoder->watched, object) ? types_of_object(&decoder->types, object) : NULL;
	if (!type)
		return &none;
	bool added;
	struct object_class *class =
		table_put(&decoder->classes, &type->address, sizeof type->address, &added);
	if (added)
		learn(decoder, type, class);
	return class;
}

uint64_t field_of(struct task_decoder *decoder, uint64_t object, const char *name)
{
	struct reader *plain = decoder->plain;
	uint64_t type = type_of(plain, object);
	struct dict_cursor cursor = attributes_open(plain, object, &(uint64_t){ 0 });
	cursor.count = MIN(cursor.count, ATTRIBUTE_LIMIT);
	for (struct dict_item item; dict_next(&cursor, &item);)
		if (string_equals(plain, item.key, name))
			return read_word(decoder->watched, dict_value_address(&cursor), 0);
	int offset = member_offset(plain, type, name, text_equal);
	return offset ? read_word(decoder->watched, object, offset) : 0;
}

uint64_t wrapped_by(struct task_decoder *decoder, uint64_t object)
{
	const char *attribute = class_of(decoder, object)->wrapped;
	return attribute ? field_of(decoder, object, attribute)
			 : read_word(decoder->watched, object, field_at(decoder->layout, 0));
}

const struct code *code_of(struct task_decoder *decoder, uint64_t address)
{
	if (type_of(decoder->plain, address) != decoder->plain->symbols[SYMBOL_CODE_TYPE])
		return NULL;
	return code_identify(&decoder->subject.pythons->store,
			     python_process_code_slot(decoder->subject.process, address), decoder->plain,
			     address, decoder->walk);
}
