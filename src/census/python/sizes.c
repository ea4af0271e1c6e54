#include "census/python/sizes.h"

#include "census/python/arrays.h"
#include "runtimes/python/dict.h"
#include "runtimes/python/slots.h"
#include "runtimes/python/str.h"

enum { WORD = sizeof(uint64_t), LENGTH_BITS = 40, STATIC_TYPE_BYTES = 400 };

static uint64_t sane(uint64_t length)
{
	return length >> LENGTH_BITS ? UINT64_C(1) << LENGTH_BITS : length;
}

static uint64_t stored_length(struct reader *reader, uint64_t object)
{
	uint64_t length = read_word(reader, object, reader->layout->object_length);
	return sane(length >> 63 ? -length : length);
}

static void measure_string(struct reader *reader, uint64_t object, struct extent *extent)
{
	const struct layout *layout = reader->layout;
	struct string_shape shape = string_shape_of(reader, object);
	uint64_t data = (sane(shape.length) + 1) * (uint64_t)shape.width;
	if (shape.compact)
		extent->own = shape.data - object + data;
	else
		extent->bytes = data;
	if (layout->version == 207 || (shape.compact && shape.ascii))
		return;
	if (!shape.compact)
		extent->own = (uint64_t)layout->string_compact_size + WORD;
	uint64_t utf8 = read_word(reader, object, layout->string_utf8_length + WORD);
	if (utf8 && utf8 != shape.data)
		extent->bytes += sane(read_word(reader, object, layout->string_utf8_length)) + 1;
}

static void measure_dict(struct reader *reader, uint64_t object, struct extent *extent)
{
	const struct layout *layout = reader->layout;
	struct dict_cursor dict = dict_open(reader, object);
	uint64_t keys = read_word(reader, object, layout->dict_keys);
	bool own_keys =
		layout->version == 207 ? keys - object >= extent->own : read_word(reader, keys, 0) == 1;
	if (own_keys) {
		extent->bytes = dict.keys_bytes;
		extent->buffer = (struct span){ dict.entries, dict.entries + dict.count * dict.entry_size };
	}
	if (!dict.values)
		return;
	uint64_t values = read_word(reader, object, layout->dict_values);
	if (!values_are_embedded(reader, values))
		extent->bytes += values_size(reader, values, keys);
	extent->buffer = (struct span){ dict.values, dict.values + dict.count * WORD };
}

static void measure_values(struct reader *reader, const struct python_type *type, uint64_t object,
			   struct extent *extent)
{
	uint64_t values = own_values_of(reader, object, type->address);
	if (!values)
		return;
	uint64_t size = values_size(reader, values,
				    read_word(reader, type->address, reader->layout->type_shared_keys));
	uint64_t start = values - (reader->layout->version < 313 ? read_byte(reader, values, -1) : 0);
	extent->values = (struct span){ start, start + size };
	extent->bytes += size;
}

static void set_data(struct extent *extent, uint64_t start, uint64_t size)
{
	extent->data = (struct span){ start, start + size };
	extent->bytes += size;
}

/* No header has this structure: after its length come its items, its capacity and the items' description. */
static void measure_array(struct reader *reader, uint64_t object, struct extent *extent)
{
	enum { ITEMS_AT = 8, CAPACITY_AT = 16, DESCRIPTION_AT = 24, ITEM_SIZE_AT = 4, ITEM_LIMIT_BYTES = 16 };
	uint64_t length = at_offset(object, reader->layout->object_length);
	uint32_t item_size =
		(uint32_t)read_int(reader, read_word(reader, length, DESCRIPTION_AT), ITEM_SIZE_AT);
	extent->is_partial = !item_size || item_size > ITEM_LIMIT_BYTES;
	if (!extent->is_partial)
		set_data(extent, read_word(reader, length, ITEMS_AT),
			 sane(read_word(reader, length, CAPACITY_AT)) * item_size);
}

static void measure_numpy_array(struct types *types, uint64_t object, struct extent *extent)
{
	struct numpy_array array;
	extent->is_partial = !numpy_array_read(types, object, &array);
	if (extent->is_partial)
		return;
	/* A length and a stride for each dimension. */
	extent->bytes = array.dimensions * 2 * WORD;
	set_data(extent, array.data.start, span_size(array.data));
}

static void measure_buffers(struct types *types, const struct python_type *type, uint64_t object,
			    struct extent *extent)
{
	struct reader *reader = types->reader;
	const struct layout *layout = reader->layout;
	switch (type->shape) {
	case SHAPE_ARRAY:
		measure_array(reader, object, extent);
		break;
	case SHAPE_NUMPY_ARRAY:
		measure_numpy_array(types, object, extent);
		break;
	case SHAPE_BYTES:
		extent->data = (struct span){ object, object + extent->own };
		break;
	case SHAPE_STRING:
		measure_string(reader, object, extent);
		break;
	case SHAPE_DICT:
		measure_dict(reader, object, extent);
		break;
	case SHAPE_BYTEARRAY:
		set_data(extent, read_word(reader, object, layout->bytearray_data),
			 sane(read_word(reader, object, layout->bytearray_capacity)));
		if (extent->bytes && layout->bytearray_buffer)
			extent->bytes += (uint64_t)layout->bytes_data + 1;
		break;
	case SHAPE_LIST: {
		/* The capacity is -1 while the list is being sorted. */
		int64_t capacity = (int64_t)read_word(reader, object, layout->list_capacity);
		extent->bytes = sane((uint64_t)MAX(capacity, 0)) * WORD;
		extent->buffer.start = read_word(reader, object, layout->list_items);
		extent->buffer.end =
			extent->buffer.start + MIN(stored_length(reader, object) * WORD, extent->bytes);
		break;
	}
	case SHAPE_SET: {
		uint64_t table = read_word(reader, object, layout->set_table),
			 size = (sane(read_word(reader, object, layout->set_mask)) + 1) * 2 * WORD;
		extent->bytes = table - object < extent->own ? 0 : size;
		extent->buffer = (struct span){ table, table + extent->bytes };
		break;
	}
	case SHAPE_DEQUE: {
		enum { OLD_LENGTH_AT = 48, LEFT_INDEX_AFTER_LENGTH = 24, OLD_LEFT_INDEX_AT = 32 };
		bool old = layout->version == 207;
		uint64_t items = (uint64_t)deque_block_items(reader);
		uint64_t used =
			sane(read_word(reader, object, old ? OLD_LENGTH_AT : layout->object_length)) +
			read_word(reader, object,
				  old ? OLD_LEFT_INDEX_AT : layout->object_length + LEFT_INDEX_AFTER_LENGTH) %
				items;
		extent->bytes = (used + items - 1) / items * (items + 2) * WORD;
		break;
	}
	default:
		break;
	}
}

bool extent_of(struct types *types, const struct python_type *type, uint64_t object, uint64_t room,
	       struct extent *extent)
{
	enum { TAG_BITS = 3, ON_HEAP_BIT = 9 };
	struct reader *reader = types->reader;
	const struct layout *layout = reader->layout;
	*extent = (struct extent){ .own = type->basic_size };
	uint64_t prefix = type->prefix_size;
	if (type->shape == SHAPE_INT) {
		uint64_t digits = layout->version >= 312
					  ? sane(read_word(reader, object, layout->object_length) >> TAG_BITS)
					  : stored_length(reader, object);
		extent->own += type->item_size * MAX(digits, layout->version >= 311);
	} else if (embedded_frame_offset(layout, type)) {
		uint64_t frame = type->shape == SHAPE_FRAME
					 ? read_word(reader, object, layout->frame_object_frame)
					 : at_offset(object, layout->generator_frame);
		extent->own = (uint64_t)embedded_frame_offset(layout, type) +
			      frame_slots_of(reader, frame).end - frame;
	} else if (type->shape == SHAPE_TYPE) {
		bool on_heap = read_word(reader, object, layout->type_flags) >> ON_HEAP_BIT & 1;
		extent->own = on_heap ? extent->own : STATIC_TYPE_BYTES;
		prefix = on_heap ? prefix : 0;
	} else if (type->item_size) {
		extent->own += type->item_size * stored_length(reader, object);
	}
	measure_buffers(types, type, object, extent);
	if (type->has_values)
		measure_values(reader, type, object, extent);
	extent->bytes += prefix + extent->own;
	/* Their __sizeof__ overlooks the pointer to a subclass's dict. */
	if (type->shape == SHAPE_INT || (type->shape == SHAPE_BYTES && layout->version == 207))
		extent->bytes -= type->added_size;
	/* A negative dict offset, or a code object's tail, counts a little that is not there. */
	return extent->bytes >> LENGTH_BITS == 0 && (!room || extent->own <= room + WORD);
}
