#include "base/host.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/resource.h>

enum { TEXT_LIMIT_BYTES = 64 << 10 };

/* The number after `key` in a file, or `otherwise`. */
static uint64_t number_in(const char *directory, const char *name, const char *key, uint64_t otherwise)
{
	scoped_free char *path = text_format("%s/%s", directory, name);
	scoped_free char *text = file_read_text(AT_FDCWD, path, TEXT_LIMIT_BYTES);
	char *at = text ? strstr(text, key) : NULL, *end;
	uint64_t number = at ? strtoull(at + strlen(key), &end, 10) : 0;
	return at && end > at + strlen(key) ? number : otherwise;
}

static uint64_t left_of(uint64_t limit, uint64_t used)
{
	return limit > used ? limit - used : 0;
}

static uint64_t left_in_groups(void)
{
	static const char root[] = "/sys/fs/cgroup";
	scoped_free char *groups = file_read_text(AT_FDCWD, "/proc/self/cgroup", TEXT_LIMIT_BYTES);
	const char *own = groups ? strstr(groups, "0::/") : NULL;
	scoped_free char *directory =
		text_format("%s%.*s", root, own ? (int)strcspn(own + 3, "\n") : 0, own ? own + 3 : "");
	uint64_t left = UINT64_MAX;
	for (; strlen(directory) >= strlen(root); *strrchr(directory, '/') = 0)
		left = MIN(left, left_of(number_in(directory, "memory.max", "", UINT64_MAX),
					 number_in(directory, "memory.stat", "anon ", 0)));
	return left;
}

uint64_t host_address_space_bytes(void)
{
	return number_in("/proc/self", "status", "VmSize:", 0) << 10;
}

uint64_t host_available_bytes(void)
{
	struct rlimit space = { RLIM_INFINITY, RLIM_INFINITY };
	getrlimit(RLIMIT_AS, &space);
	uint64_t kernel = number_in("/proc", "meminfo", "MemAvailable:", UINT64_MAX >> 10) << 10,
		 groups = left_in_groups();
	uint64_t addresses = left_of(space.rlim_cur, host_address_space_bytes());
	return MIN(kernel, MIN(groups, addresses));
}
