#include "proc/pagemap.h"

#include "base/file.h"

#include <fcntl.h>

enum {
	EXCLUSIVE_BIT = 56,
	GUARD_BIT = 58,
	SWAPPED_BIT = 62,
	FILE_BIT = 61,
	PRESENT_OR_SWAPPED_SHIFT = 62,
	PRESENT_BIT = 63
};

int pagemap_open(pid_t tid)
{
	scoped_free char *path = text_format("/proc/%d/pagemap", tid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* Returns the size of the pages that it left out for being in swap. */
static uint64_t list_pages(int pagemap, size_t page_bytes, struct span range, bool with_swap, span_vec *parts)
{
	uint64_t entries[4096], swapped = 0;
	size_t first = parts->count;
	if (range.end <= range.start || range.end - range.start > PAGEMAP_RANGE_LIMIT_BYTES)
		return 0;
	for (uint64_t page = range.start / page_bytes, end = (range.end - 1) / page_bytes + 1; page < end;) {
		ssize_t got = pread(pagemap, entries, MIN(end - page, COUNT_OF(entries)) * sizeof *entries,
				    (off_t)(page * sizeof *entries));
		if (got < (ssize_t)sizeof *entries)
			break;
		for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, page++) {
			/* The kernel shows a guard as swapped. */
			if (!(entries[i] >> PRESENT_OR_SWAPPED_SHIFT) || entries[i] >> GUARD_BIT & 1)
				continue;
			if (!with_swap && !(entries[i] >> PRESENT_BIT)) {
				swapped += page_bytes;
				continue;
			}
			struct span part = { MAX(page * page_bytes, range.start),
					     MIN((page + 1) * page_bytes, range.end) };
			if (parts->count > first && vec_last(parts).end == part.start)
				vec_last(parts).end = part.end;
			else
				vec_push(parts, part);
		}
	}
	return swapped;
}

void pagemap_committed(int pagemap, size_t page_bytes, struct span range, span_vec *parts)
{
	list_pages(pagemap, page_bytes, range, true, parts);
}

uint64_t pagemap_resident(int pagemap, size_t page_bytes, struct span range, span_vec *parts)
{
	return list_pages(pagemap, page_bytes, range, false, parts);
}

bool pagemap_is_guard(int pagemap, uint64_t page, bool may_be_swapped)
{
	uint64_t entry;
	return pread(pagemap, &entry, sizeof entry, (off_t)(page * sizeof entry)) == sizeof entry &&
	       (entry >> GUARD_BIT & 1 || (!may_be_swapped && entry >> SWAPPED_BIT & 1));
}

bool pagemap_any_copy_on_write(int pagemap, size_t page_bytes, struct span range)
{
	uint64_t entries[PAGEMAP_SHARING_PAGES];
	uint64_t first = range.start / page_bytes, count = (range.end - 1) / page_bytes + 1 - first;
	ssize_t got = pread(pagemap, entries, MIN(count, COUNT_OF(entries)) * sizeof *entries,
			    (off_t)(first * sizeof *entries));
	for (ssize_t i = 0; i < got / (ssize_t)sizeof *entries; i++)
		if (entries[i] >> PRESENT_BIT && !(entries[i] >> FILE_BIT & 1) &&
		    !(entries[i] >> EXCLUSIVE_BIT & 1))
			return true;
	return false;
}
