#include "stack/raw_stack.h"

uint32_t raw_stack_copy(struct table *stacks, struct code_store *store, const code_address *raw, size_t bytes)
{
	size_t count = bytes / sizeof *raw;
	scoped_free code_address *copy = allocate(count, sizeof *copy);
	for (size_t i = 0; i < count; i++)
		copy[i] = code_module(raw[i]) == RAW_PYTHON
				  ? raw_python(code_store_copy_place(store, raw_python_place(raw[i])))
				  : raw[i];
	return table_intern(stacks, copy, bytes);
}
