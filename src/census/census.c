#include "census/census.h"

#include "base/host.h"
#include "census/count.h"
#include "profile/columns.h"
#include "space/live.h"

static struct short_text size_text(uint64_t bytes)
{
	return quantity_text((int64_t)bytes, UNIT_BYTES);
}

static bool prepare_memory(struct census *census, const struct process *process, struct error *err)
{
	enum { GROWTH_ROOM_BYTES = 8 << 20 };
	struct census_memory *memory = &census->memory;
	uint64_t available = host_available_bytes();
	if (available / 2 < census_memory_overhead)
		return fail(err, "only %s of memory is available, and a census needs %s; free some first",
			    size_text(available).text, size_text(2 * census_memory_overhead).text);
	census->budget = MIN(census->options->memory_limit, (available - census_memory_overhead) / 4);
	if (!census_memory_read_maps(memory))
		return fail(err, "cannot read the memory map of process %d; it may have exited",
			    process->pid);
	uint64_t size = spans_size(&memory->committed);
	size += size / 16 + GROWTH_ROOM_BYTES;
	if (!census->options->no_pause && size <= census->budget && census_memory_reserve(memory, size) &&
	    copy_in_pause(memory, process, &census->pause))
		return true;
	return census_memory_reserve(memory, WINDOW_BYTES) ||
	       fail(err, "there is no memory for a census; free some first");
}

enum census_result census_take(struct census *census, const struct process *process,
			       const struct census_options *options, struct error *err)
{
	*census = (struct census){ .options = options };
	modules_init(&census->modules);
	census->space = space_of_process(process, &census->modules);
	space_refresh_modules(&census->space);
	struct reader interpreter;
	if (!builds_find(&census->builds, &census->space, &interpreter)) {
		if (*census->builds.unsupported.text)
			error_set(err, "process %d: %s; a census needs CPython 2.7 or 3.6 to 3.15",
				  process->pid, census->builds.unsupported.text);
		else
			error_set(
				err,
				"process %d runs no CPython; for its memory try pidprof heap or pidprof maps",
				process->pid);
		return *census->builds.unsupported.text ? CENSUS_FAILED : CENSUS_NO_PYTHON;
	}
	if (interpreter.layout->free_threaded) {
		error_set(err,
			  "process %d runs a free-threaded Python, whose allocator a census cannot read; try "
			  "pidprof heap or pidprof maps",
			  process->pid);
		return CENSUS_FAILED;
	}
	census_memory_init(&census->memory, &interpreter, &census->space);
	if (!prepare_memory(census, process, err))
		return CENSUS_FAILED;
	/* An exit during the copy cuts it short; a later one does no harm. */
	bool has_whole_copy = census->memory.copied.count && process_live_thread(process);
	if (!first_interpreter(&census->memory.reader)) {
		error_set(err,
			  "the Python in process %d has not started, or has ended; try again when it runs",
			  process->pid);
		return CENSUS_NO_PYTHON;
	}
	types_init(&census->types, &census->memory.reader);
	marks_init(&census->marks, &census->memory);
	if (!count_objects(census, err))
		return CENSUS_FAILED;
	if (has_whole_copy || process_live_thread(process))
		return CENSUS_DONE;
	error_set(err, "process %d exited during the census", process->pid);
	return CENSUS_NO_PYTHON;
}

void census_deinit(struct census *census)
{
	marks_deinit(&census->marks);
	types_deinit(&census->types);
	census_memory_deinit(&census->memory);
	builds_deinit(&census->builds);
	space_deinit(&census->space);
	modules_deinit(&census->modules);
}

void profile_add_census_columns(struct profile *profile)
{
	profile_add_column(profile, COLUMN_COUNT, "count");
	profile->default_column = profile_add_column(profile, COLUMN_BYTES, "bytes");
}

void census_add_facts(const struct census *census, struct profile *profile)
{
	if (census->pause.held_ns)
		capture_facts_add_pause(&profile->facts, census->pause.held_ns);
	if (census->memory.copied.count && !census->pause.escaped)
		return;
	const char *reason =
		census->options->no_pause     ? ""
		: census->pause.lacked_thread ? "ulimit -u or ulimit -v left no thread to pause it with, so "
		: census->memory.copied.count
			? "its running thread could not be stopped, perhaps because a debugger has it, so "
		: census->budget < census->options->memory_limit
			? "too large to copy into the memory that the machine can spare, so "
			: "too large to copy within --memory-limit, so ";
	profile_add_note(profile,
			 "%sread while the target ran; objects made or freed meanwhile may or may not count",
			 reason);
}

void census_add_to(const struct census *census, uint32_t labels, struct profile *profile)
{
	for (uint32_t id = 0; id < table_count(&census->types.known); id++) {
		const struct python_type *type = table_value(&census->types.known, id);
		if (type->count <= 0)
			continue;
		uint32_t frame = profile_add_item(profile, MAPPING_TYPES, type->name, 0);
		profile_add_sample(profile, (struct sample){ profile_add_stack(profile, &frame, 1), labels },
				   (int64_t[]){ type->count, type->bytes });
	}
}
