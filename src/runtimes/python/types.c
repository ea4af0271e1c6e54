#include "runtimes/python/types.h"

#include "base/text.h"
#include "runtimes/python/dict.h"
#include "runtimes/python/str.h"

enum {
	TYPE_HAS_MANAGED_WEAK_LIST = 1 << 3,
	TYPE_ON_HEAP = 1 << 9,
	TYPE_READY = 1 << 12,
	TYPE_COLLECTED = 1 << 14,
	TYPE_IS_TYPE_BIT = 31,
	BASIC_SIZE_LIMIT = 1 << 24,
	BASE_LIMIT = 64,
	LOWEST_ADDRESS = 0x10000,
	WORD = sizeof(uint64_t),
};

/* Before 3.8 the header is 24 or 32 bytes, by patch release and compiler. sys.modules is always in a list. */
static uint32_t probe_gc_header(struct reader *reader)
{
	if (reader->layout->free_threaded)
		return 0;
	uint64_t head =
		read_word(reader, first_interpreter(reader), reader->layout->interpreter_modules) - 24;
	return reader->layout->version >= 308                                ? 16
	       : read_word(reader, read_word(reader, head, 0), WORD) == head ? 24
									     : 32;
}

void types_init(struct types *types, struct reader *reader)
{
	*types = (struct types){ .reader = reader,
				 .gc_header_size = probe_gc_header(reader),
				 .known = TABLE_OF(struct python_type) };
}

void types_deinit(struct types *types)
{
	for (uint32_t id = 0; id < table_count(&types->known); id++)
		free(((struct python_type *)table_value(&types->known, id))->name);
	table_deinit(&types->known);
}

static char *qualified(struct reader *reader, uint64_t dict, uint64_t name_object, const char *name)
{
	scoped_vec byte_vec module = { 0 };
	scoped_vec byte_vec own = { 0 };
	if (string_append(reader, name_object, &own))
		name = (char *)own.items;
	bool bare = !string_append(reader, dict_find(dict_open(reader, dict), "__module__"), &module) ||
		    text_equal((char *)module.items, "builtins") ||
		    text_equal((char *)module.items, "__builtin__");
	return bare ? text_copy(name) : text_format("%s.%s", module.items, name);
}

static enum shape own_shape(struct reader *reader, uint64_t address)
{
	static const struct {
		enum python_symbol symbol;
		enum shape shape;
	} by_symbol[] = {
		{ SYMBOL_LONG_TYPE, SHAPE_INT },       { SYMBOL_BYTES_TYPE, SHAPE_BYTES },
		{ SYMBOL_UNICODE_TYPE, SHAPE_STRING }, { SYMBOL_BYTEARRAY_TYPE, SHAPE_BYTEARRAY },
		{ SYMBOL_LIST_TYPE, SHAPE_LIST },      { SYMBOL_DICT_TYPE, SHAPE_DICT },
		{ SYMBOL_SET_TYPE, SHAPE_SET },        { SYMBOL_FROZENSET_TYPE, SHAPE_SET },
		{ SYMBOL_TYPE_TYPE, SHAPE_TYPE },      { SYMBOL_OLD_INSTANCE_TYPE, SHAPE_OLD_INSTANCE },
	};
	static const struct {
		const char *name;
		enum shape shape;
	} by_name[] = {
		{ "collections.deque", SHAPE_DEQUE },    { "array.array", SHAPE_ARRAY },
		{ "numpy.ndarray", SHAPE_NUMPY_ARRAY },  { "numpy.dtype", SHAPE_NUMPY_DTYPE },
		{ "greenlet.greenlet", SHAPE_GREENLET },
	};
	for (size_t i = 0; i < COUNT_OF(by_symbol); i++)
		if (reader->symbols[by_symbol[i].symbol] == address)
			return by_symbol[i].shape;
	scoped_free char *name = c_string_read(reader, read_word(reader, address, reader->layout->type_name));
	for (size_t i = 0; name && i < COUNT_OF(by_name); i++)
		if (text_equal(name, by_name[i].name))
			return by_name[i].shape;
	if (!name || read_word(reader, address, reader->layout->type_flags) & TYPE_ON_HEAP)
		return SHAPE_PLAIN;
	if (text_equal(name, "frozendict"))
		return SHAPE_DICT;
	if (text_equal(name, "tuple"))
		return SHAPE_TUPLE;
	if (text_equal(name, "frame"))
		return SHAPE_FRAME;
	if (reader->layout->generator_frame &&
	    (text_ends(name, "generator") || text_equal(name, "coroutine")))
		return SHAPE_GENERATOR;
	return text_starts(name, "weak") ? SHAPE_WEAK : SHAPE_PLAIN;
}

static bool is_metatype(struct reader *reader, uint64_t meta)
{
	for (int i = 0;
	     i < BASE_LIMIT && read_word(reader, meta, reader->layout->type_flags) >> TYPE_IS_TYPE_BIT & 1;
	     i++, meta = type_of(reader, meta))
		if (meta == reader->symbols[SYMBOL_TYPE_TYPE])
			return true;
	return false;
}

static struct python_type *learn(struct types *types, uint64_t address)
{
	struct reader *reader = types->reader;
	const struct layout *layout = reader->layout;
	if (address % WORD || address < LOWEST_ADDRESS || !is_metatype(reader, type_of(reader, address)))
		return NULL;
	uint64_t flags = read_word(reader, address, layout->type_flags);
	uint64_t basic = read_word(reader, address, layout->type_basic_size),
		 item = read_word(reader, address, layout->type_item_size);
	scoped_free char *name = c_string_read(reader, read_word(reader, address, layout->type_name));
	/* 2.7 readies some of its own types only when they are first inspected. */
	if ((!(flags & TYPE_READY) && layout->version > 207) || basic < 2 * WORD ||
	    basic > BASIC_SIZE_LIMIT || item > MIN_PAGE_BYTES || !name || !*name)
		return NULL;
	struct python_type *type = table_put(&types->known, &address, sizeof address, NULL);
	*type = (struct python_type){ .address = address,
				      .basic_size = (uint32_t)basic,
				      .item_size = (uint32_t)item,
				      .collected = flags & TYPE_COLLECTED,
				      .on_heap = flags & TYPE_ON_HEAP };
	uint64_t managed = layout->version >= 312   ? TYPE_HAS_MANAGED_DICT | TYPE_HAS_MANAGED_WEAK_LIST
			   : layout->version == 311 ? TYPE_HAS_MANAGED_DICT
						    : 0;
	type->prefix_size = (type->collected ? types->gc_header_size : 0) + (flags & managed ? 2 * WORD : 0);
	type->has_values =
		managed && flags & (layout->version >= 313 ? TYPE_HAS_INLINE_VALUES : TYPE_HAS_MANAGED_DICT);
	uint64_t base = address;
	for (int i = 0; base && i < BASE_LIMIT && !type->shape;
	     i++, base = read_word(reader, base, layout->type_base)) {
		type->shape = own_shape(reader, base);
		type->added_size =
			(uint32_t)(basic - MIN(basic, read_word(reader, base, layout->type_basic_size)));
	}
	type->is_leaf = !type->on_heap &&
			(type->shape == SHAPE_INT || type->shape == SHAPE_BYTES ||
			 type->shape == SHAPE_STRING || text_equal(name, "float") || text_equal(name, "int"));
	uint64_t qualified_name = layout->type_qualified_name && type->on_heap
					  ? read_word(reader, address, layout->type_qualified_name)
					  : 0;
	type->name = type->on_heap ? qualified(reader, read_word(reader, address, layout->type_dict),
					       qualified_name, name)
				   : text_copy(name);
	return type;
}

struct python_type *types_find(struct types *types, uint64_t address)
{
	__auto_type recent = &types->recent[(address >> 4 ^ address >> 15) % COUNT_OF(types->recent)];
	if (recent->address != address) {
		uint32_t id = table_find(&types->known, &address, sizeof address);
		recent->type = id == NO_ID ? learn(types, address) : table_value(&types->known, id);
		recent->address = address;
	}
	return recent->type;
}

struct python_type *types_listed(struct types *types, struct python_type *type, uint64_t object)
{
	enum { CLASS_AT = 16, CLASS_DICT_AT = 24, CLASS_NAME_AT = 32 };
	struct reader *reader = types->reader;
	uint64_t class = type->shape == SHAPE_OLD_INSTANCE ? read_word(reader, object, CLASS_AT) : 0;
	if (!class || type_of(reader, class) != reader->symbols[SYMBOL_OLD_CLASS_TYPE])
		return type;
	bool added;
	struct python_type *listed =
		table_put(&types->known, (uint64_t[]){ class, 0 }, 2 * sizeof class, &added);
	if (added) {
		*listed = *type;
		listed->name = qualified(reader, read_word(reader, class, CLASS_DICT_AT),
					 read_word(reader, class, CLASS_NAME_AT), type->name);
		listed->count = listed->bytes = 0;
	}
	return listed;
}

bool types_believe_count(struct types *types, uint64_t count)
{
	enum { LOWEST_LOAD_ADDRESS = 0x400000 };
	/* From 3.14 the top 16 bits are flags. */
	if (types->reader->layout->version >= 314)
		count &= ~(UINT64_C(0xff) << 48);
	if (!count || count >> 32)
		return false;
	/* In a program that is not PIE, an array that begins with a pointer looks like an object. */
	return count < LOWEST_LOAD_ADDRESS || count % WORD || count >> 31 ||
	       !types_find(types, type_of(types->reader, count));
}

/* Without the GIL an object has one count for the thread that owns it, and one for all others. */
static bool has_references(struct reader *reader, uint64_t object)
{
	enum { OWN_COUNT_AT = 12, SHARED_COUNT_AT = 16, SHARED_FLAG_BITS = 2, DEFERRED_BIT = 60 };
	uint64_t shared = read_word(reader, object, SHARED_COUNT_AT) >> SHARED_FLAG_BITS;
	/* The shared count may be negative, and has 2**60 added while counting is deferred. A pointer is
	 * neither. */
	uint64_t near_zero = (shared + (UINT64_C(1) << 32)) % (UINT64_C(1) << DEFERRED_BIT);
	return (shared || read_int(reader, object, OWN_COUNT_AT)) && !(near_zero >> 33);
}

bool types_is_instance(struct types *types, uint64_t object, const char *name)
{
	struct python_type *type = types_of_object(types, object);
	type = type ? types_listed(types, type, object) : NULL;
	for (int i = 0; type && i < BASE_LIMIT; i++) {
		if (text_equal(type->name, name))
			return true;
		type = types_find(types,
				  read_word(types->reader, type->address, types->reader->layout->type_base));
	}
	return false;
}

struct python_type *types_of_object(struct types *types, uint64_t address)
{
	uint64_t header[2];
	struct reader *reader = types->reader;
	if (reader->layout->free_threaded)
		return has_references(reader, address) ? types_find(types, type_of(reader, address)) : NULL;
	return reader->read(reader, address, header, sizeof header) && types_believe_count(types, header[0])
		       ? types_find(types, header[1])
		       : NULL;
}
