#include "runtimes/python/variables.h"

enum { WORD = sizeof(uint64_t), VARIABLE_LIMIT = 1024 };

/* Up to 3.10 an argument that is in a cell has two slots, and the first is empty or out of date. */
static void put(frame_variables *variables, struct frame_variable found, bool replaces)
{
	vec_each (variable, variables) {
		if (variable->name == found.name) {
			variable->value = replaces || !variable->value ? found.value : variable->value;
			return;
		}
	}
	vec_push(variables, found);
}

/* Adds those that one of the code's tuples names. Returns the slot after theirs, or 0 if it did not get
 * there. */
static uint64_t add_named(struct reader *reader, uint64_t code, int field, uint64_t slot,
			  frame_variables *variables)
{
	const struct layout *layout = reader->layout;
	uint64_t names = read_word(reader, code, field),
		 count = read_word(reader, names, layout->object_length);
	uint64_t kinds = layout->code_local_kinds ? read_word(reader, code, layout->code_local_kinds) : 0;
	if (!slot || type_of(reader, names) != reader->symbols[SYMBOL_TUPLE_TYPE])
		return 0;
	bool all_cells = field != layout->code_local_names;
	for (int i = 0; (uint64_t)i < MIN(count, VARIABLE_LIMIT); i++) {
		uint64_t value = read_reference(reader, slot, i * WORD);
		/* An inlined comprehension borrows the slot of a cell for a plain value. */
		if ((all_cells || read_byte(reader, kinds, layout->bytes_data + i) & layout->kinds_in_cell) &&
		    type_of(reader, value) == reader->symbols[SYMBOL_CELL_TYPE])
			value = read_word(reader, value, layout->cell_value);
		put(variables,
		    (struct frame_variable){ read_word(reader, names, layout->tuple_items + i * WORD),
					     value },
		    all_cells);
	}
	return count <= VARIABLE_LIMIT ? slot + count * WORD : 0;
}

void frame_list_variables(struct reader *reader, const struct python_frame *frame, frame_variables *variables)
{
	const struct layout *layout = reader->layout;
	const int fields[] = { layout->code_local_names, layout->code_cell_names, layout->code_free_names };
	uint64_t slot = at_offset(frame->address, layout->frame_locals);
	variables->count = 0;
	if (read_reference(reader, frame->address, layout->frame_code) != frame->code_address)
		return;
	for (size_t i = 0; i < COUNT_OF(fields) && fields[i]; i++)
		slot = add_named(reader, frame->code_address, fields[i], slot, variables);
	size_t kept = 0;
	vec_each (variable, variables)
		if (variable->value)
			variables->items[kept++] = *variable;
	variables->count = kept;
}
