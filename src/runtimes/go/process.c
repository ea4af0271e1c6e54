#include "runtimes/go/process.h"

#include "base/clock.h"
#include "base/file.h"
#include "space/go_table.h"
#include "space/sections.h"

void go_process_deinit(struct go_process *process)
{
	free(process->wait_reasons);
	vec_deinit(&process->threads);
	*process = (struct go_process){ 0 };
}

static bool is_go(const struct module *module)
{
	scoped_fd fd = module->kind == MODULE_FILE ? module_open_file(module) : -1;
	Elf *elf = elf_open(fd);
	bool found = elf_is_go(elf);
	elf_end(elf);
	return found;
}

bool go_is_program_of(const struct space *space)
{
	const struct region *program = space_find_program(space);
	return program && is_go(program->module);
}

static const struct region *find_home(const struct go_process *process, const struct space *space)
{
	vec_each (region, &space->regions)
		if (region->module->serial == process->home_serial && region->bias == process->home_bias)
			return region;
	return NULL;
}

bool go_process_is_in_place(const struct go_process *process, const struct space *space)
{
	struct region_set home = { { find_home(process, space) }, 1 };
	return home.items[0] && space_has_regions(space, &home);
}

static void try_region(struct go_process *process, const struct space *space, const struct region *region)
{
	if (process->is_readable || !is_go(region->module))
		return;
	process->is_go = true;
	process->is_readable =
		go_layout_find(&process->layout, space, region, &process->is_loading, &process->refusal);
	process->home_serial = region->module->serial;
	process->home_bias = region->bias;
}

bool go_process_update(struct go_process *process, const struct space *space)
{
	bool retry = process->is_go && !process->is_readable && clock_now() >= process->retry_due_ns;
	if (process->searched_version == space->version + 1 && !retry)
		return process->is_readable;
	if (!process->is_readable || !find_home(process, space)) {
		go_process_deinit(process);
		/* The program comes first, since a plugin has a copy of the runtime that never runs. */
		const struct region *program = space_find_program(space);
		if (program)
			try_region(process, space, program);
		vec_each (region, &space->regions)
			if (!region->module->is_program)
				try_region(process, space, region);
		process->retry_due_ns = clock_now() + (process->is_loading ? 10 * MILLISECOND : SECOND);
	}
	process->searched_version = space->version + 1;
	return process->is_readable;
}

const char *go_process_wait_reason(struct go_process *process, const struct space *space, uint8_t number)
{
	if (!number || !process->layout.wait_reasons)
		return "";
	if (!process->wait_reasons)
		process->wait_reasons = allocate(UINT8_MAX + 1, sizeof *process->wait_reasons);
	char *text = process->wait_reasons[number];
	if (!*text &&
	    !go_read_string(space, process->layout.wait_reasons, number, text, GO_WAIT_REASON_BYTES))
		*text = 0;
	return text;
}
