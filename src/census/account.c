#include "census/account.h"

#include "allocators/heaps.h"

#include <stdio.h>

void memory_account_add(struct memory_account *account, const struct census_job *job, const struct bulk *bulk,
			uint64_t found)
{
	heap_totals_end(&account->heaps, bulk);
	/* A large block may have pages that were never touched. */
	account->explained = MIN(account->explained + found, heap_totals_sum(&account->heaps, PART_IN_USE));
	account->is_core = job->core;
	struct status status;
	if (job->core) {
		vec_each (segment, &job->core->file.memory)
			account->anonymous += segment->present;
	} else if (status_read(process_live_thread(job->process), &status)) {
		account->anonymous +=
			(uint64_t)(status.anonymous_bytes - (bulk->leaves_swap ? status.swapped_bytes : 0));
		account->files += (uint64_t)status.file_bytes;
		account->has_swap |= status.swapped_bytes && !bulk->leaves_swap;
	}
}

struct summer {
	struct heap_visitor visitor;
	struct census_job *job;
	struct heap_totals *totals;
	struct bulk *bulk;
	struct error *err;
};

static void visit(struct heap_visitor *visitor, const struct heap_part *part)
{
	struct summer *summer = (struct summer *)visitor;
	heap_totals_add(summer->totals, summer->bulk, part);
}

static bool may_go_on(struct heap_visitor *visitor, double done)
{
	struct summer *summer = (struct summer *)visitor;
	return census_job_may_go_on(summer->job, "reading the allocators", done, 0, summer->err);
}

bool memory_account_add_python(struct memory_account *account, struct census_job *job, struct bulk *bulk,
			       const struct layout *layout, struct python_findings found, struct error *err)
{
	struct summer summer = { { visit, may_go_on, NULL }, job, &account->heaps, bulk, err };
	scoped(heap_walk_deinit) struct heap_walk walk;
	if (!heaps_walk(&walk, bulk, layout->version, &summer.visitor))
		return false;
	account->has_python = true;
	account->rounding += found.rounding;
	account->untouched += found.untouched;
	memory_account_add(account, job, bulk, found.bytes - MIN(found.bytes, found.untouched));
	return true;
}

struct item {
	uint64_t bytes;
	const char *what;
};

static int compare_items(const void *left, const void *right)
{
	return -compare_leading_words(left, right);
}

static struct short_text size_text(uint64_t bytes)
{
	return quantity_text((int64_t)bytes, UNIT_BYTES);
}

void memory_account_note(const struct memory_account *account, struct profile *profile)
{
	enum { SHOWN_SHARE = 200 };
	uint64_t in_heaps = 0, total = account->anonymous + account->files;
	for (enum part_use use = 0; use < PART_USE_COUNT; use++)
		in_heaps += heap_totals_sum(&account->heaps, use);
	uint64_t unexplained = heap_totals_sum(&account->heaps, PART_IN_USE) - account->explained;
	uint64_t rounding = MIN(account->rounding, unexplained);
	struct item rest[] = {
		{ rounding, "of rounding up to the sizes of blocks" },
		{ heap_totals_sum(&account->heaps, PART_FREE), "free in the allocators (maps --allocators)" },
		{ account->has_python ? unexplained - rounding : 0, "in other blocks (objects --native)" },
		{ heap_totals_sum(&account->heaps, PART_OVERHEAD) + (account->has_python ? 0 : unexplained),
		  "in the allocators' own records" },
		{ heap_totals_sum(&account->heaps, PART_UNREAD), "unread" },
		{ account->files, "of code, files and shared memory" },
		{ account->anonymous - MIN(account->anonymous, in_heaps),
		  "of stacks, variables and other mappings (maps)" },
	};
	if (!total || !in_heaps)
		return;
	qsort(rest, COUNT_OF(rest), sizeof *rest, compare_items);
	scoped_free char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	for (size_t i = 0; i < COUNT_OF(rest) && rest[i].bytes > total / SHOWN_SHARE; i++)
		fprintf(out, "%s %s %s", i ? "," : "; the rest is", size_text(rest[i].bytes).text,
			rest[i].what);
	fclose(out);
	profile_add_note(profile, "this explains %s of the %s that is %s%s",
			 size_text(account->explained).text, size_text(total).text,
			 account->is_core    ? "in the core file"
			 : account->has_swap ? "resident or swapped"
					     : "resident",
			 text);
	if (account->untouched > total / SHOWN_SHARE)
		profile_add_note(
			profile,
			"%s of the objects' bytes is in pages that were never touched, and takes no memory",
			size_text(account->untouched).text);
}
