#include "census/native/vtable_scan.h"

#include "base/text.h"
#include "profile/columns.h"

enum { WORD = sizeof(uint64_t) };

static void count_classes(struct classes *classes, struct bytes bytes, struct table *counts)
{
	for (size_t at = 0; at + WORD <= bytes.size; at += WORD) {
		const char *class =
			word_at(bytes.at + at) ? classes_of_word(classes, word_at(bytes.at + at)) : NULL;
		if (class)
			++*(int64_t *)table_put(counts, class, strlen(class), NULL);
	}
}

bool scan_for_vtables(struct heap_walk *walk, struct classes *classes, const char *allocator,
		      struct census_job *job, struct error *err)
{
	struct bulk *bulk = walk->bulk;
	vec_each (region, &job->space->regions)
		bulk_list_variables(bulk, region, &walk->claimed);
	vec_each (mapping, &bulk->maps.mappings)
		if (text_equal(mapping->path, "[stack]"))
			vec_push(&walk->claimed, (struct span){ mapping->start, mapping->end });
	scoped_vec span_vec unclaimed = { 0 };
	heap_walk_list_unclaimed(walk, &unclaimed);
	scoped_table counts = TABLE_OF(int64_t);
	double total = (double)spans_size(&unclaimed), done = 0;
	vec_each (span, &unclaimed)
		for (uint64_t at = span->start, step; at < span->end; at += step, done += (double)step) {
			struct bytes bytes = bulk_view(bulk, at, WORD);
			bytes.size = MIN(bytes.size, span->end - at);
			count_classes(classes, bytes, &counts);
			step = bytes.size ? bytes.size : MIN_PAGE_BYTES;
			if (!census_job_may_go_on(job, "scanning for vtables", done / total, 0, err))
				return false;
		}
	for (uint32_t id = 0; id < table_count(&counts); id++)
		census_job_add_under(job, "[scan for vtables]", table_key(&counts, id),
				     *(int64_t *)table_value(&counts, id), 0);
	if (table_count(&counts) && total > (double)walk->bytes_done)
		job->profile->default_column = profile_find_column(job->profile, COLUMN_COUNT);
	profile_add_note(
		job->profile, "pidprof cannot walk %s; a scan for vtables gives %s", allocator,
		table_count(&counts)
			? "counts with no sizes, which include some freed objects and members of others"
			: "nothing");
	return true;
}
