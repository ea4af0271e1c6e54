/* Data symbols. */
#include "space/space.h"

#include "base/text.h"
#include "space/dynamic.h"

/* The linker copies into a program those of a library's variables that it names, and the copies are the live
 * ones. */
void space_locate_variables(const struct space *space, const struct region *home, struct variable *variables,
			    size_t count)
{
	for (size_t i = 0; i < count; i++)
		variables[i].address += variables[i].address ? home->bias : 0;
	const struct region *program = space_find_program(space);
	if (!program || program->module == home->module)
		return;
	scoped(dynamic_deinit) struct dynamic dynamic;
	dynamic_init(&dynamic, program->module);
	vec_each (symbol, &dynamic.symbols)
		for (size_t i = 0; i < count && symbol->st_shndx != SHN_UNDEF; i++)
			if (variables[i].name &&
			    text_equal(variables[i].name, dynamic_name(&dynamic, symbol)))
				variables[i].address = symbol->st_value + program->bias;
}
