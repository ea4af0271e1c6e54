#include "census/python/arrays.h"

#include "runtimes/python/dict.h"

#define WORD ((int)sizeof(uint64_t))

/* Offsets from the end of the object's header. NumPy's headers inline these, so they are part of its ABI. */
enum { DATA_AT = 0, DIMENSIONS_AT = 8, LENGTHS_AT = 16, DTYPE_AT = 40, FLAGS_AT = 48, KIND_AT = 8 };

enum { OWNS_DATA = 4, HAS_REFERENCES = 1, DIMENSION_LIMIT = 64, SIZE_BITS = 40, PART_LIMIT = 1 << 20 };

static const struct dtype_layout {
	int size; /* of numpy.dtype's instances, which tells the versions apart */
	int flags, item_size, subarray, fields;
} dtype_layouts[] = {
	{ 80, 11, 16, 24, 32 },
	{ 72, 16, 24, 72, 80 },
};

struct dtype {
	uint64_t fields_start, item_size;
	const struct dtype_layout *layout;
};

static bool read_dtype(struct types *types, uint64_t object, struct dtype *dtype)
{
	int header = types->reader->layout->object_length;
	const struct python_type *type = types_of_object(types, object);
	for (size_t i = 0; type && type->shape == SHAPE_NUMPY_DTYPE && i < COUNT_OF(dtype_layouts); i++) {
		const struct dtype_layout *layout = &dtype_layouts[i];
		if ((int)(type->basic_size - type->added_size) != header + layout->size)
			continue;
		*dtype =
			(struct dtype){ at_offset(object, header),
					(uint32_t)read_int(types->reader, object, header + layout->item_size),
					layout };
		return true;
	}
	return false;
}

bool numpy_array_read(struct types *types, uint64_t object, struct numpy_array *array)
{
	struct reader *reader = types->reader;
	uint64_t fields = at_offset(object, reader->layout->object_length);
	*array = (struct numpy_array){ (uint32_t)read_int(reader, fields, DIMENSIONS_AT),
				       .dtype = read_word(reader, fields, DTYPE_AT) };
	struct dtype dtype;
	if (array->dimensions > DIMENSION_LIMIT || !read_dtype(types, array->dtype, &dtype))
		return false;
	array->item_size = dtype.item_size;
	if (!(read_int(reader, fields, FLAGS_AT) & OWNS_DATA))
		return true;
	uint64_t size = dtype.item_size, lengths = read_word(reader, fields, LENGTHS_AT);
	for (int i = 0; i < (int)array->dimensions; i++)
		if (__builtin_mul_overflow(size, read_word(reader, lengths, i * WORD), &size))
			return false;
	array->data.start = read_word(reader, fields, DATA_AT);
	array->data.end = array->data.start + size;
	return !(size >> SIZE_BITS) && !(array->data.start >> ADDRESS_BITS);
}

/* A part of an item, which may have parts of its own. */
struct part {
	uint64_t dtype, offset;
};

typedef VEC(struct part) part_vec;

static uint64_t small_number(struct reader *reader, uint64_t object)
{
	const struct layout *layout = reader->layout;
	return (uint32_t)read_int(reader, object,
				  type_of(reader, object) == reader->symbols[SYMBOL_LONG_TYPE]
					  ? layout->long_digits
					  : layout->object_length);
}

static void split_part(struct types *types, const struct dtype *dtype, uint64_t offset, part_vec *parts)
{
	struct reader *reader = types->reader;
	uint64_t element =
		read_word(reader, read_word(reader, dtype->fields_start, dtype->layout->subarray), 0);
	struct dtype inner;
	if (element && read_dtype(types, element, &inner) && inner.item_size)
		for (uint64_t at = 0; at < dtype->item_size && parts->count < PART_LIMIT;
		     at += inner.item_size)
			vec_push(parts, (struct part){ element, offset + at });
	uint64_t fields = read_word(reader, dtype->fields_start, dtype->layout->fields);
	if (element || type_of(reader, fields) != reader->symbols[SYMBOL_DICT_TYPE])
		return;
	/* Each value is a tuple of a dtype and an offset. */
	struct dict_cursor cursor = dict_open(reader, fields);
	for (struct dict_item item; parts->count < PART_LIMIT && dict_next(&cursor, &item);) {
		uint64_t pair = at_offset(item.value, reader->layout->tuple_items);
		vec_push(parts,
			 (struct part){ read_word(reader, pair, 0),
					offset + small_number(reader, read_word(reader, pair, WORD)) });
	}
}

/* Records are packed as a rule, so their references need not be aligned, and a number is not taken for one.
 */
static void list_references(struct types *types, const struct numpy_array *array, word_vec *offsets)
{
	scoped_vec part_vec parts = { 0 };
	vec_push(&parts, (struct part){ array->dtype, 0 });
	for (size_t i = 0; i < parts.count; i++) {
		struct part part = parts.items[i];
		struct dtype dtype;
		if (!read_dtype(types, part.dtype, &dtype) || part.offset + WORD > array->item_size ||
		    !(read_byte(types->reader, dtype.fields_start, dtype.layout->flags) & HAS_REFERENCES))
			continue;
		uint8_t kind = read_byte(types->reader, dtype.fields_start, KIND_AT);
		if (kind == 'O')
			vec_push(offsets, part.offset);
		else if (kind == 'V')
			split_part(types, &dtype, part.offset, &parts);
	}
}

void numpy_array_visit_objects(struct types *types, uint64_t object,
			       void (*visit)(void *context, uint64_t address), void *context)
{
	struct numpy_array array;
	scoped_vec word_vec offsets = { 0 };
	if (numpy_array_read(types, object, &array) && span_size(array.data))
		list_references(types, &array, &offsets);
	for (uint64_t item = array.data.start; offsets.count && item < array.data.end;
	     item += array.item_size)
		vec_each (offset, &offsets) {
			uint64_t address;
			if (!types->reader->read(types->reader, item + *offset, &address, sizeof address))
				return;
			visit(context, address);
		}
}
