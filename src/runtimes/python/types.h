/* Python's types, as far as they can be believed, and the objects that claim them. */
#pragma once

#include "base/table.h"
#include "runtimes/python/reader.h"

/* How an object's size and referents are found. */
enum shape {
	SHAPE_PLAIN,
	SHAPE_INT,
	SHAPE_BYTES,
	SHAPE_STRING,
	SHAPE_BYTEARRAY,
	SHAPE_LIST,
	SHAPE_DICT,
	SHAPE_SET,
	SHAPE_DEQUE,
	SHAPE_TYPE,
	SHAPE_WEAK,
	SHAPE_FRAME,
	SHAPE_GENERATOR, /* from 3.11, when it came to embed its frame; also a coroutine */
	SHAPE_TUPLE,
	SHAPE_OLD_INSTANCE,
	SHAPE_ARRAY, /* array.array */
	SHAPE_NUMPY_ARRAY,
	SHAPE_NUMPY_DTYPE,
	SHAPE_GREENLET,
};

struct python_type {
	uint64_t address;
	char *name;
	enum shape shape;
	uint32_t basic_size, item_size, prefix_size; /* the prefix lies before the object */
	uint32_t added_size; /* to the basic size of the base that gave it its shape */
	bool collected;      /* by the garbage collector */
	bool is_leaf, on_heap;
	bool has_values;      /* from 3.11: its instances may keep their attributes with no dict */
	int64_t count, bytes; /* of its instances */
};

struct types {
	struct reader *reader;
	uint32_t gc_header_size;
	struct table known; /* an address -> struct python_type */
	struct {
		uint64_t address;
		struct python_type *type;
	} recent[2048];
};

void types_init(struct types *types, struct reader *reader);
void types_deinit(struct types *types);

/* NULL if there is no type at that address. */
struct python_type *types_find(struct types *types, uint64_t address);

/* What an object is listed under: its type, or for an old-style instance its class. */
struct python_type *types_listed(struct types *types, struct python_type *type, uint64_t object);

/* Could a live object begin with this word? */
bool types_believe_count(struct types *types, uint64_t count);

/* The type of the live object at `address`, or NULL. */
struct python_type *types_of_object(struct types *types, uint64_t address);

/* Is it a live instance of the type that is listed under this name, or of a subclass? */
bool types_is_instance(struct types *types, uint64_t object, const char *name);
