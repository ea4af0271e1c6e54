#include "space/read_log.h"

enum { LOG_LIMIT_BYTES = 64 << 20 };

void read_log_restart(struct read_log *log)
{
	log->ranges.count = log->bytes.count = 0;
}

void read_log_deinit(struct read_log *log)
{
	vec_deinit(&log->ranges);
	vec_deinit(&log->bytes);
}

bool read_log_read(struct read_log *log, uint64_t address, void *to, size_t size)
{
	if (log->bytes.count + size > LOG_LIMIT_BYTES || !space_read(log->space, address, to, size))
		return false;
	vec_push(&log->ranges, remote_range(address, size));
	vec_reserve(&log->bytes, log->bytes.count + size);
	memcpy(log->bytes.items + log->bytes.count, to, size);
	log->bytes.count += size;
	return true;
}

uint64_t read_log_word(struct read_log *log, uint64_t address)
{
	uint64_t word;
	return read_log_read(log, address, &word, sizeof word) ? word : 0;
}

bool read_log_holds(const struct read_log *log)
{
	size_t size = log->bytes.count;
	scoped_free void *now = allocate(size, 1);
	return size && space_gather(log->space, log->ranges.items, log->ranges.count, now) == size &&
	       memcmp(now, log->bytes.items, size) == 0;
}
