#include "runtimes/python/builds.h"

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

static void locate_symbols(struct reader *reader, const struct space *space, const struct region *home)
{
	struct variable variables[SYMBOL_COUNT];
	for (int i = 0; i < SYMBOL_COUNT; i++)
		variables[i] = (struct variable){
			i == SYMBOL_RUNTIME ? NULL : build_symbol_name(reader->build, (enum python_symbol)i),
			reader->build->symbols[i]
		};
	space_locate_variables(space, home, variables, SYMBOL_COUNT);
	for (int i = 0; i < SYMBOL_COUNT; i++)
		reader->symbols[i] = variables[i].address;
}

bool builds_find(struct builds *builds, const struct space *space, struct reader *reader)
{
	*reader = (struct reader){ 0 };
	vec_each (region, &space->regions) {
		if (!(reader->build = build_of(builds, region->module)))
			continue;
		reader->layout = &reader->build->layout;
		reader->bias = region->bias;
		locate_symbols(reader, space, region);
		return true;
	}
	return false;
}
