#include "census/python/referents.h"

#include "census/python/arrays.h"
#include "runtimes/python/dict.h"
#include "runtimes/python/members.h"
#include "runtimes/python/slots.h"

enum { WORD = sizeof(uint64_t), NAMED_KEYS_LIMIT = 32, LOCAL_LIMIT = 4096 };

static const struct link item = { .kind = LINK_ITEM };

void visit_words(struct reader *reader, struct span span, struct referent_visitor *visitor)
{
	uint64_t words[256];
	for (size_t size; span.start < span.end && span.end - span.start >= WORD; span.start += size) {
		size = MIN((span.end - span.start) / WORD * WORD, sizeof words);
		if (!reader->read(reader, span.start, words, size))
			return;
		for (size_t i = 0; i < size / WORD; i++)
			if (words[i] >= MIN_PAGE_BYTES)
				visitor->visit(visitor, words[i], item);
	}
}

static void visit_entries(struct dict_cursor dict, enum link_kind kind, struct referent_visitor *visitor)
{
	for (struct dict_item entry; dict_next(&dict, &entry);) {
		visitor->visit(visitor, entry.value,
			       (struct link){ kind, .name = kind == LINK_ITEM ? 0 : entry.key });
		visitor->visit(visitor, entry.key, item);
	}
}

/* A large dict's keys are data, and paths that named them would never group. */
static void visit_dict(struct reader *reader, uint64_t dict, struct referent_visitor *visitor)
{
	uint64_t used = read_word(
		reader, dict, reader->layout->object_length + (reader->layout->version == 207 ? WORD : 0));
	visit_entries(dict_open(reader, dict), used <= NAMED_KEYS_LIMIT ? LINK_KEY : LINK_ITEM, visitor);
}

/* Keys only: the hash of an int is its value, which for an id() is an address. */
static void visit_set(struct reader *reader, uint64_t set, struct referent_visitor *visitor)
{
	uint64_t entries[128][2], at = read_word(reader, set, reader->layout->set_table);
	uint64_t left = read_word(reader, set, reader->layout->set_mask) + 1;
	size_t key = reader->layout->version == 207;
	for (size_t count; left; left -= count, at += sizeof entries) {
		count = MIN(left, COUNT_OF(entries));
		if (!reader->read(reader, at, entries, count * sizeof *entries))
			return;
		for (size_t i = 0; i < count; i++)
			if (entries[i][key])
				visitor->visit(visitor, entries[i][key], item);
	}
}

static void visit_deque(struct reader *reader, uint64_t deque, struct referent_visitor *visitor)
{
	enum { BLOCK_LIMIT = 1 << 22 };
	bool old = reader->layout->version == 207;
	int fields = reader->layout->object_length + (old ? 0 : WORD), items = deque_block_items(reader),
	    data = old ? 0 : WORD;
	uint64_t block = read_word(reader, deque, fields), last = read_word(reader, deque, fields + WORD);
	uint64_t first_item = read_word(reader, deque, fields + 2 * WORD);
	for (int i = 0; block && i < BLOCK_LIMIT; i++, first_item = 0) {
		uint64_t end = block == last ? read_word(reader, deque, fields + 3 * WORD) + 1
					     : (uint64_t)items,
			 start = at_offset(block, data);
		visit_words(reader,
			    (struct span){ start + MIN(first_item, (uint64_t)items) * WORD,
					   start + MIN(end, (uint64_t)items) * WORD },
			    visitor);
		block = block == last ? 0 : read_word(reader, block, data + items * WORD);
	}
}

static void visit_members(struct reader *reader, uint64_t type, uint64_t object,
			  struct referent_visitor *visitor)
{
	struct member_cursor cursor = members_open(reader, type, object);
	for (struct member member; member_next(&cursor, &member);)
		visitor->visit(visitor, member.value, (struct link){ LINK_MEMBER, .name = member.name });
}

/* From 3.14 a frame's references have tags. */
static void visit_slots(struct reader *reader, struct span span, struct referent_visitor *visitor)
{
	for (uint64_t at = span.start; at < span.end; at += WORD)
		visitor->visit(visitor, read_reference(reader, at, 0), item);
}

static void visit_frame_contents(struct reader *reader, uint64_t frame, struct referent_visitor *visitor)
{
	const struct layout *layout = reader->layout;
	bool is_object = !layout->frame_object_frame;
	uint64_t previous = at_offset(frame, layout->frame_previous);
	if (!is_object)
		visit_slots(reader, (struct span){ frame, previous }, visitor);
	visit_slots(reader,
		    (struct span){ previous + (is_object ? 0 : WORD),
				   at_offset(frame, layout->frame_position) / WORD * WORD },
		    visitor);
	struct frame_slots slots = frame_slots_of(reader, frame);
	visit_slots(reader, (struct span){ slots.start, slots.live_end }, visitor);
}

void visit_locals(struct reader *reader, const struct python_frame *frame, struct referent_visitor *visitor)
{
	const struct layout *layout = reader->layout;
	uint64_t function = read_word(reader, frame->code_address, layout->code_name),
		 names = read_word(reader, frame->code_address, layout->code_local_names),
		 count = read_word(reader, names, layout->object_length);
	for (int i = 0; (uint64_t)i < MIN(count, LOCAL_LIMIT); i++)
		visitor->visit(
			visitor, read_reference(reader, frame->address, layout->frame_locals + i * WORD),
			(struct link){ LINK_LOCAL, read_word(reader, names, layout->tuple_items + i * WORD),
				       function });
}

/* A caller comes first, since it names what it passes on. */
static void visit_greenlet(struct census *census, uint64_t greenlet, struct referent_visitor *visitor)
{
	struct reader *reader = &census->memory.reader;
	const python_frames *frames = greenlet_frames_of(&census->greenlets, greenlet);
	for (size_t i = frames ? frames->count : 0; i--;) {
		visit_locals(reader, &frames->items[i], visitor);
		if (reader->layout->frame_object_frame)
			visit_frame_contents(reader, frames->items[i].address, visitor);
		else
			visitor->visit(visitor, frames->items[i].address, item);
	}
}

static void visit_item(void *context, uint64_t address)
{
	struct referent_visitor *visitor = context;
	visitor->visit(visitor, address, item);
}

/* Much of a frame is never initialised: its block stack, unused slots and a generator's caller. */
static void visit_frame(struct reader *reader, const struct python_type *type, uint64_t object,
			struct referent_visitor *visitor)
{
	const struct layout *layout = reader->layout;
	uint64_t frame = at_offset(object, embedded_frame_offset(layout, type));
	/* A generator's last two words are flags, and a field that only a coroutine sets. */
	visit_words(reader,
		    (struct span){ at_offset(object, layout->object_length),
				   frame - (type->shape == SHAPE_GENERATOR ? 2 * WORD : 0) },
		    visitor);
	bool in_use =
		type->shape == SHAPE_GENERATOR
			? (int8_t)read_byte(reader, object, layout->generator_state) < layout->state_cleared
			: frame == object || read_word(reader, object, layout->frame_object_frame) == frame;
	if (in_use)
		visit_frame_contents(reader, frame, visitor);
}

/*
 * Any word of the object itself may be a reference, but for the weak ones and what is known to be a number:
 * where the heap lies below 4 GiB, bytecode and a type's flags often equal an address.
 */
static void visit_fields(struct reader *reader, const struct python_type *type, uint64_t object,
			 const struct extent *extent, struct referent_visitor *visitor)
{
	enum { WEAK_FIELDS_BYTES = 48, CALLBACK_AT = 8 };
	bool items_are_data = type->item_size && type->item_size < WORD;
	uint64_t start = at_offset(object, reader->layout->object_length),
		 end = object + (items_are_data ? type->basic_size : extent->own);
	uint64_t weak_list = object + read_word(reader, type->address, reader->layout->type_weak_list_offset);
	if (type->shape == SHAPE_WEAK) {
		visitor->visit(visitor, read_word(reader, start, CALLBACK_AT), item);
		start += reader->layout->version < 311 ? WEAK_FIELDS_BYTES - WORD : WEAK_FIELDS_BYTES;
	} else if (type->shape == SHAPE_TYPE) {
		uint64_t flags = at_offset(object, reader->layout->type_flags);
		visit_words(reader, (struct span){ start, flags }, visitor);
		start = flags + WORD;
	}
	bool has_weak_list = weak_list >= start && weak_list < end;
	visit_words(reader, (struct span){ start, has_weak_list ? weak_list : end }, visitor);
	if (has_weak_list)
		visit_words(reader, (struct span){ weak_list + WORD, end }, visitor);
}

void visit_referents(struct census *census, const struct python_type *type, uint64_t object,
		     struct referent_visitor *visitor)
{
	struct types *types = &census->types;
	struct reader *reader = types->reader;
	struct extent extent;
	if (!extent_of(types, type, object, 0, &extent))
		return;
	uint64_t own_dict;
	struct dict_cursor attributes = attributes_open(reader, object, &own_dict);
	visitor->visit(visitor, own_dict, (struct link){ .kind = LINK_OWN_DICT });
	visit_entries(attributes, LINK_ATTRIBUTE, visitor);
	visit_members(reader, type->address, object, visitor);
	switch (type->shape) {
	/* These four have tables or free blocks inside them that still point to what they once held. */
	case SHAPE_DICT:
		visit_dict(reader, object, visitor);
		break;
	case SHAPE_DEQUE:
		visit_deque(reader, object, visitor);
		break;
	case SHAPE_SET:
		visit_set(reader, object, visitor);
		break;
	case SHAPE_LIST:
		visit_words(reader, extent.buffer, visitor);
		break;
	case SHAPE_FRAME:
	case SHAPE_GENERATOR:
		visit_frame(reader, type, object, visitor);
		break;
	case SHAPE_NUMPY_ARRAY:
		visit_fields(reader, type, object, &extent, visitor);
		numpy_array_visit_objects(types, object, visit_item, visitor);
		break;
	case SHAPE_GREENLET:
		visit_greenlet(census, object, visitor);
		visit_fields(reader, type, object, &extent, visitor);
		break;
	/* These have nothing more but their data, which a bytearray's size includes even where it is an
	 * object. */
	case SHAPE_ARRAY:
	case SHAPE_BYTEARRAY:
	case SHAPE_INT:
	case SHAPE_BYTES:
		break;
	default:
		visit_fields(reader, type, object, &extent, visitor);
	}
}
