#include "census/job.h"

#include "base/host.h"
#include "base/text.h"
#include "profile/columns.h"
#include "space/bulk.h"

static struct short_text size_text(uint64_t bytes)
{
	return quantity_text((int64_t)bytes, UNIT_BYTES);
}

bool census_job_plan(struct census_job *job, bool needs_graph, struct error *err)
{
	uint64_t available = host_available_bytes(), limit = job->options->memory_limit;
	if (available / 2 < bulk_overhead)
		return fail(err, "only %s of memory is available, and a census needs %s; free some first",
			    size_text(available).text, size_text(2 * bulk_overhead).text);
	if (!limit)
		limit = needs_graph ? UINT64_MAX : DEFAULT_MEMORY_LIMIT;
	job->budget = MIN(limit, (available - bulk_overhead) / 4);
	job->machine_is_short = job->budget < limit;
	return true;
}

bool census_job_may_go_on(struct census_job *job, const char *stage, double done, size_t bookkeeping,
			  struct error *err)
{
	if (bookkeeping > job->budget)
		return fail(err, "%s needs more than %s of memory; %s", stage, size_text(job->budget).text,
			    job->machine_is_short ? "the machine has no more to spare"
						  : "raise --memory-limit");
	return !job->progress || job->progress(job->context, stage, done) ||
	       fail(err, "the census was interrupted");
}

static bool has_name(const char *type, const char *sought)
{
	size_t before = strlen(type) - strlen(sought);
	return text_ends(type, sought) && (!before || strchr(".:", type[before - 1]));
}

/* make_shared puts an object inside a block of the library's, whose first argument is the object's class. */
static char *class_of_shared_block(const char *type)
{
	if (!text_starts(type, "std::_Sp_counted_ptr_inplace<") &&
	    !text_starts(type, "std::__1::__shared_ptr_emplace<"))
		return NULL;
	const char *start = strchr(type, '<') + 1, *end = start;
	for (int depth = 0; *end && (depth || *end != ','); end++)
		depth += (*end == '<') - (*end == '>');
	return text_trimmed(start, (size_t)(end - start));
}

bool census_job_seeks(const struct census_job *job, const char *type)
{
	scoped_free char *inner = class_of_shared_block(type);
	return has_name(type, job->options->retainers) || (inner && has_name(inner, job->options->retainers));
}

void profile_add_census_columns(struct profile *profile)
{
	profile_add_column(profile, COLUMN_COUNT, "count");
	profile->default_column = profile_add_column(profile, COLUMN_BYTES, "bytes");
}

void census_job_add(struct census_job *job, id_vec *frames, const char *type, int64_t count, int64_t bytes)
{
	scoped_vec id_vec alone = { 0 };
	frames = frames ? frames : &alone;
	vec_push(frames, profile_add_item(job->profile, MAPPING_TYPES, type, 0));
	struct sample sample = { profile_add_stack(job->profile, frames->items, frames->count), job->labels };
	profile_add_sample(job->profile, sample, (int64_t[]){ count, bytes });
}

void census_job_add_under(struct census_job *job, const char *root, const char *type, int64_t count,
			  int64_t bytes)
{
	scoped_vec id_vec frames = { 0 };
	vec_push(&frames, profile_add_item(job->profile, MAPPING_TYPES, root, 0));
	census_job_add(job, &frames, type, count, bytes);
}
