#include "census/python/census.h"

#include "census/python/count.h"
#include "census/python/retained.h"
#include "census/python/retainers.h"

#include <inttypes.h>

static uint64_t copy_limit(const struct census_job *job)
{
	return job->options->memory_limit ? job->options->memory_limit : DEFAULT_MEMORY_LIMIT;
}

static bool prepare_memory(struct census *census, struct error *err)
{
	enum { GROWTH_ROOM_BYTES = 8 << 20 };
	struct census_job *job = census->job;
	struct bulk *bulk = &census->memory.bulk;
	if (!census_job_plan(job, job->options->retained, err))
		return false;
	if (!census_memory_read_maps(&census->memory))
		return fail(err, "cannot read the memory map of process %d; it may have exited",
			    census_job_pid(job));
	uint64_t size = spans_size(&bulk->committed);
	size += size / 16 + GROWTH_ROOM_BYTES;
	if (job->process && !job->options->no_pause && size <= MIN(job->budget, copy_limit(job)) &&
	    bulk_reserve(bulk, size) && copy_in_pause(&census->memory, job->process, &census->pause))
		return true;
	return bulk_reserve(bulk, BULK_WINDOW_BYTES) ||
	       fail(err, "there is no memory for a census; free some first");
}

static enum census_result count(struct census *census, const struct reader *interpreter, struct error *err)
{
	const struct census_job *job = census->job;
	pid_t pid = census_job_pid(job);
	census_memory_init(&census->memory, interpreter, job->space);
	if (!prepare_memory(census, err))
		return CENSUS_FAILED;
	/* An exit or exec during the copy cuts it short; a later one does no harm. */
	bool is_whole =
		job->core || (census->memory.bulk.copied.count && job->check_process(job->context, err));
	if (!first_interpreter(&census->memory.reader)) {
		error_set(err,
			  "the Python in process %d has not started, or has ended; try again when it runs",
			  pid);
		return CENSUS_NOT_APPLICABLE;
	}
	types_init(&census->types, &census->memory.reader);
	marks_init(&census->marks, &census->memory);
	greenlet_frames_init(&census->greenlets);
	if (!count_objects(census, err))
		return CENSUS_FAILED;
	if (job->options->retained || job->options->retainers)
		greenlet_frames_read(&census->greenlets, &census->memory.reader);
	return is_whole || job->check_process(job->context, err) ? CENSUS_DONE : CENSUS_NOT_APPLICABLE;
}

static void census_deinit(struct census *census)
{
	greenlet_frames_deinit(&census->greenlets);
	marks_deinit(&census->marks);
	types_deinit(&census->types);
	census_memory_deinit(&census->memory);
	builds_deinit(&census->builds);
}

static void note_gaps(const struct census *census)
{
	struct profile *profile = census->job->profile;
	if (census->partial_count)
		profile_add_note(profile,
				 "%" PRIu64 " arrays count without their buffers: their layout is not known, "
				 "or they changed as they were read",
				 census->partial_count);
	if (census->impossible_count)
		profile_add_note(profile,
				 "%" PRIu64 " objects that claim to be larger than the process are left out: "
				 "they changed as they were read, or are corrupt",
				 census->impossible_count);
	if (census->greenlets.unread)
		profile_add_note(profile,
				 "the frames of %zu greenlets could not be read, so what they hold may show "
				 "as " FRAME_UNREACHABLE,
				 census->greenlets.unread);
	if (census->unread_bytes)
		profile_add_note(profile,
				 "the objects in %s of mimalloc's pages are left out: their records were "
				 "changing, or are corrupt",
				 quantity_text((int64_t)census->unread_bytes, UNIT_BYTES).text);
}

static void add_facts(const struct census *census)
{
	const struct census_job *job = census->job;
	bool is_copied = census->memory.bulk.copied.count;
	if (census->pause.held_ns)
		capture_facts_add_pause(&job->profile->facts, census->pause.held_ns);
	if (job->core || (is_copied && !census->pause.escaped))
		return;
	const char *reason =
		job->options->no_pause        ? ""
		: census->pause.lacked_thread ? "ulimit -u or ulimit -v left no thread to pause it with, so "
		: is_copied
			? "its running thread could not be stopped, perhaps because a debugger has it, so "
		: job->budget < copy_limit(job)
			? "too large to copy into the memory that the machine can spare, so "
			: "too large to copy within --memory-limit, so ";
	profile_add_note(job->profile,
			 "%sread while the target ran; objects made or freed meanwhile may or may not count",
			 reason);
}

static uint64_t total_bytes(const struct census *census)
{
	int64_t bytes = 0;
	for (uint32_t id = 0; id < table_count(&census->types.known); id++)
		bytes += ((const struct python_type *)table_value(&census->types.known, id))->bytes;
	return (uint64_t)MAX(bytes, 0);
}

/* The searches for holders take what they find out of these totals. */
static void add_types(const struct census *census, const char *root)
{
	struct census_job *job = census->job;
	for (uint32_t id = 0; id < table_count(&census->types.known); id++) {
		const struct python_type *type = table_value(&census->types.known, id);
		if (type->count <= 0 || (job->options->retainers && !census_job_seeks(job, type->name)))
			continue;
		if (root)
			census_job_add_under(job, root, type->name, type->count, MAX(type->bytes, 0));
		else
			census_job_add(job, NULL, type->name, type->count, type->bytes);
	}
}

enum census_result python_census(struct census_job *job, struct memory_account *account, bool *runs_python,
				 struct error *err)
{
	const struct census_options *options = job->options;
	scoped(census_deinit) struct census census = { .job = job };
	struct reader interpreter;
	*runs_python = builds_find(&census.builds, job->space, &interpreter);
	if (!*runs_python && !*census.builds.unsupported.text)
		return CENSUS_NOT_APPLICABLE;
	if (!*runs_python) {
		error_set(err, "process %d: %s; a census needs CPython 2.7 or 3.6 to 3.15, or --native",
			  census_job_pid(job), census.builds.unsupported.text);
		return CENSUS_FAILED;
	}
	enum census_result result = count(&census, &interpreter, err);
	if (result != CENSUS_DONE)
		return result;
	add_facts(&census);
	note_gaps(&census);
	census.findings.bytes = total_bytes(&census);
	if (!options->retainers && !memory_account_add_python(account, job, &census.memory.bulk,
							      interpreter.layout, census.findings, err))
		return CENSUS_FAILED;
	if (options->retained ? !find_retained(&census, err)
			      : options->retainers && !find_retainers(&census, err))
		return CENSUS_FAILED;
	add_types(&census, options->retained || options->retainers ? FRAME_UNREACHABLE : NULL);
	return CENSUS_DONE;
}
