#include "census/native/census.h"

#include "allocators/heaps.h"
#include "base/text.h"
#include "census/graph/answer.h"
#include "census/graph/paths.h"
#include "census/native/confirm.h"
#include "census/native/freeze.h"
#include "census/native/roots.h"
#include "census/native/types.h"
#include "census/native/vtable_scan.h"

struct type_total {
	int64_t count, bytes;
};

struct census {
	struct heap_visitor visitor;
	struct census_job *job;
	struct memory_account *account;
	struct error *err;
	bool needs_graph;
	struct bulk bulk;
	struct heap_walk walk;
	struct symbolizer symbolizer;
	struct block_types types;
	thread_roots_vec threads;
	struct graph graph;
	VEC(struct type_total) totals; /* by id in the graph's texts */
	uint64_t found_bytes;
	span_vec unread;
	allocator_record_vec records;
};

static void census_deinit(struct census *census)
{
	bulk_deinit(&census->bulk);
	heap_walk_deinit(&census->walk);
	block_types_deinit(&census->types);
	symbolizer_deinit(&census->symbolizer);
	threads_deinit(&census->threads);
	graph_deinit(&census->graph);
	vec_deinit(&census->totals);
	vec_deinit(&census->unread);
	vec_deinit(&census->records);
}

static void visit(struct heap_visitor *visitor, const struct heap_part *part)
{
	struct census *census = (struct census *)visitor;
	heap_totals_add(&census->account->heaps, &census->bulk, part);
	if (part->use == PART_UNREAD)
		spans_append(&census->unread, part->span);
	uint64_t size = span_size(part->block);
	if (!size)
		return;
	uint32_t type = block_type(&census->types, &census->bulk, part->block);
	census->found_bytes += size;
	if (census->needs_graph) {
		vec_push(&census->graph.nodes, (struct graph_node){ part->block.start, size, .type = type });
		return;
	}
	vec_extend(&census->totals, type + 1);
	census->totals.items[type].count++;
	census->totals.items[type].bytes += (int64_t)size;
}

static bool may_go_on(struct heap_visitor *visitor, double done)
{
	struct census *census = (struct census *)visitor;
	return census_job_may_go_on(census->job, "counting blocks", done, graph_bytes(&census->graph),
				    census->err);
}

static bool prepare_memory(struct census *census)
{
	struct census_job *job = census->job;
	bulk_init(&census->bulk, job->space, mapping_may_hold_data);
	/* A page that is left in swap may have the only pointer to a block. */
	census->bulk.leaves_swap = !job->options->unreachable;
	if (!census_job_plan(job, census->needs_graph, census->err))
		return false;
	if (!bulk_read_maps(&census->bulk))
		return fail(census->err, "cannot read the memory map of process %d; it may have exited",
			    census_job_pid(job));
	if (!bulk_reserve(&census->bulk, BULK_WINDOW_BYTES))
		return fail(census->err, "there is no memory for a census; free some first");
	if (job->core)
		threads_of_core(job->core, &census->threads);
	return job->core || !job->options->unreachable || !heaps_any_known(&census->bulk) ||
	       freeze_process(job, &census->bulk, &census->threads, census->err);
}

static bool answer_from_graph(struct census *census)
{
	struct census_job *job = census->job;
	const struct census_options *options = job->options;
	struct graph *graph = &census->graph;
	bool is_one_instant = job->core || options->unreachable;
	/* Its heap was not there at the first look. */
	if (job->process && options->unreachable && !census->bulk.copied.count)
		return fail(census->err, "process %d is still starting; try again", job->process->pid);
	scoped(pointer_finder_deinit) struct pointer_finder finder;
	pointer_finder_init(&finder, graph, &census->bulk, options->unreachable);
	if (!pointers_link_blocks(&finder, job, census->err))
		return false;
	if (!is_one_instant)
		threads_of_running(job, &census->threads);
	struct root_sources sources = { &census->walk.claimed, &census->unread, &census->records,
					&census->threads, options->unreachable ? NULL : &census->symbolizer };
	if (!add_native_roots(&finder, sources, job, census->err))
		return false;
	uint32_t lost =
		text_id(&graph->texts, options->unreachable ? FRAME_UNREACHABLE : "[no holder found]");
	scoped(reach_deinit) struct reach reach;
	reach_init(&reach, graph, lost);
	size_t roots = graph->roots.count;
	if (job->process && options->unreachable && !confirm_lost(&finder, &reach, job, census->err))
		return false;
	if (graph->roots.count > roots) {
		reach_deinit(&reach);
		reach_init(&reach, graph, lost);
	}
	if (!job->check_process(job->context, census->err))
		return false;
	graph_answer(graph, &reach, job);
	return true;
}

static void add_totals(struct census *census)
{
	for (uint32_t type = 0; type < census->totals.count; type++)
		census_job_add(census->job, NULL, table_key(&census->graph.texts, type),
			       census->totals.items[type].count, census->totals.items[type].bytes);
}

/* A fork leaves a child without its parent's shared pages until it uses them. */
static bool has_absent_shared_pages(const struct bulk *bulk)
{
	vec_each (mapping, &bulk->maps.mappings) {
		struct span span = { mapping->start, mapping->end };
		if (mapping->permissions[3] == 's' && bulk->wants(mapping) &&
		    !text_equal(mapping->path, STUB_FILE_PATH) &&
		    spans_overlap(&bulk->committed, span) < span_size(span))
			return true;
	}
	return false;
}

static void add_notes(struct census *census, bool has_rows)
{
	struct census_job *job = census->job;
	const struct census_options *options = job->options;
	int64_t unread = (int64_t)spans_size(&census->unread),
		swapped = (int64_t)spans_size(&census->bulk.swapped);
	if (job->process && !options->unreachable)
		profile_add_note(
			job->profile,
			"read while the target ran; blocks made or freed meanwhile may or may not count");
	if (job->core && options->unreachable)
		profile_add_note(
			job->profile,
			"a core file lacks memory that is marked MADV_DONTDUMP or mapped from a shared file, "
			"and what only that points to is listed");
	if (job->process && options->unreachable && has_rows && has_absent_shared_pages(&census->bulk))
		profile_add_note(job->profile,
				 "shared memory that the process has not touched was not searched, as that "
				 "would make it resident; what only that points to is listed");
	if (swapped)
		profile_add_note(job->profile, "%s is in swap, and was left there unread",
				 quantity_text(swapped, UNIT_BYTES).text);
	if (unread)
		profile_add_note(job->profile,
				 "%s of the heap could not be walked, and its blocks are missing; it %s",
				 quantity_text(unread, UNIT_BYTES).text,
				 job->core ? "is corrupt, or not in the core file"
				 : swapped ? "is in swap, changed as it was read, or is corrupt"
					   : "changed as it was read, or is corrupt");
	if (unread && !options->unreachable && !options->retainers)
		census_job_add(job, NULL, FRAME_UNREAD, 0, unread);
	if (!options->unreachable && !options->retainers)
		memory_account_add(census->account, job, &census->bulk, census->found_bytes);
}

/* What a core file lacks may have had the only pointer to a block. */
static bool check_core_is_whole(const struct core *core, struct error *err)
{
	if (core_file_is_truncated(&core->file) || core->file.damaged || core->process.incomplete ||
	    !core->process.threads.count)
		return fail(err, "--unreachable needs all of the process, and the core file is truncated or "
				 "damaged; get "
				 "a whole copy");
	return true;
}

enum census_result native_census(struct census_job *job, struct memory_account *account, struct error *err)
{
	const struct census_options *options = job->options;
	scoped(census_deinit) struct census census = {
		{ visit, may_go_on, options->unreachable ? &census.records : NULL },
		job,
		account,
		err,
		options->retainers || options->retained || options->unreachable,
		.symbolizer.use_debuginfod = options->use_debuginfod,
	};
	if (job->core && options->unreachable && !check_core_is_whole(job->core, err))
		return CENSUS_FAILED;
	block_types_init(&census.types, job->space, &census.symbolizer, &census.graph.texts);
	if (!prepare_memory(&census) || !heaps_walk(&census.walk, &census.bulk, 0, &census.visitor))
		return job->process && process_has_exited(job->process) ? CENSUS_NOT_APPLICABLE
									: CENSUS_FAILED;
	scoped_free char *unknown = heaps_name_unknown(&census.walk);
	uint32_t samples = profile_sample_count(job->profile);
	if (census.needs_graph
		    ? census.found_bytes && !answer_from_graph(&census)
		    : unknown && !scan_for_vtables(&census.walk, &census.types.classes, unknown, job, err))
		return CENSUS_FAILED;
	/* An answer from the graph has been checked, and is in the profile. */
	if (samples == profile_sample_count(job->profile) && !job->check_process(job->context, err))
		return CENSUS_NOT_APPLICABLE;
	if (unknown && !census.found_bytes && samples == profile_sample_count(job->profile)) {
		error_set(err,
			  "process %d uses %s, which pidprof cannot walk%s; try pidprof maps or pidprof heap",
			  census_job_pid(job), unknown, census.needs_graph ? "" : ", and has no C++ objects");
		return CENSUS_NOT_APPLICABLE;
	}
	if (unknown && census.needs_graph)
		profile_add_note(job->profile, "pidprof cannot walk %s, so its blocks are missing", unknown);
	add_totals(&census);
	add_notes(&census, profile_sample_count(job->profile) > samples);
	return CENSUS_DONE;
}
