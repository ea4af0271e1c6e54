#include "runtimes/python/builds.h"

#include "space/dynamic.h"

void builds_deinit(struct builds *builds)
{
	vec_each (module, &builds->modules)
		free(module->build);
	vec_deinit(&builds->modules);
}

void builds_forget(struct builds *builds, const module_vec *retired)
{
	vec_each (module, retired) {
		if ((*module)->id >= builds->modules.count)
			continue;
		struct examined *examined = &builds->modules.items[(*module)->id];
		free(examined->build);
		*examined = (struct examined){ 0 };
	}
}

static const struct build *build_of(struct builds *builds, const struct module *module)
{
	vec_extend(&builds->modules, module->id + 1);
	struct examined *examined = &builds->modules.items[module->id];
	struct build build;
	if (!examined->done && module->kind != MODULE_GENERATED &&
	    build_recognise(&build, module, &builds->unsupported) == PYTHON_SUPPORTED)
		examined->build = memcpy(allocate(1, sizeof build), &build, sizeof build);
	examined->done = true;
	return examined->build;
}

/* The linker copies into a program those of a library's variables that it names, and the copies are the live
 * ones. */
static void follow_copies(struct reader *reader, const struct region *program)
{
	scoped(dynamic_deinit) struct dynamic dynamic;
	dynamic_init(&dynamic, program->module);
	vec_each (symbol, &dynamic.symbols) {
		enum python_symbol which = python_symbol_named(dynamic_name(&dynamic, symbol));
		if (which != SYMBOL_COUNT && symbol->st_shndx != SHN_UNDEF && which != SYMBOL_RUNTIME)
			reader->symbols[which] = symbol->st_value + program->bias;
	}
}

bool builds_find(struct builds *builds, const struct code_map *code, struct reader *reader)
{
	const struct region *program = NULL;
	reader->build = NULL;
	vec_each (region, &code->regions) {
		if (region->module->is_program)
			program = region;
		if (reader->build || !(reader->build = build_of(builds, region->module)))
			continue;
		reader->layout = &reader->build->layout;
		reader->bias = region->bias;
		for (int i = 0; i < SYMBOL_COUNT; i++)
			reader->symbols[i] =
				reader->build->symbols[i] ? reader->build->symbols[i] + region->bias : 0;
	}
	if (reader->build && program && program->module != reader->build->module)
		follow_copies(reader, program);
	return reader->build;
}
