#include "proc/pagemap.h"

#include "arch/registers.h"
#include "base/file.h"

#include <fcntl.h>

/* Reading the entries of a reservation larger than this would take seconds. */
#define RANGE_LIMIT_BYTES (UINT64_C(4) << 40)

enum { PRESENT_OR_SWAPPED_SHIFT = 62 };

int pagemap_open(pid_t tid)
{
	scoped_free char *path = text_format("/proc/%d/pagemap", tid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

void pagemap_committed(int pagemap, struct span range, span_vec *parts)
{
	uint64_t entries[4096];
	size_t first = parts->count;
	if (range.end <= range.start || range.end - range.start > RANGE_LIMIT_BYTES)
		return;
	for (uint64_t page = range.start / PAGE_BYTES, end = (range.end - 1) / PAGE_BYTES + 1; page < end;) {
		ssize_t got = pread(pagemap, entries, MIN(end - page, COUNT_OF(entries)) * sizeof *entries,
				    (off_t)(page * sizeof *entries));
		if (got < (ssize_t)sizeof *entries)
			return;
		for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, page++) {
			if (!(entries[i] >> PRESENT_OR_SWAPPED_SHIFT))
				continue;
			struct span part = { MAX(page * PAGE_BYTES, range.start),
					     MIN((page + 1) * PAGE_BYTES, range.end) };
			if (parts->count > first && vec_last(parts).end == part.start)
				vec_last(parts).end = part.end;
			else
				vec_push(parts, part);
		}
	}
}

uint64_t pagemap_committed_bytes(int pagemap, struct span range)
{
	scoped_vec span_vec parts = { 0 };
	pagemap_committed(pagemap, range, &parts);
	return spans_size(&parts);
}
