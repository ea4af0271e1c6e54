#include "proc/memory.h"

#include "base/alloc.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>

size_t memory_gather(pid_t tid, const struct iovec *ranges, size_t count, void *to)
{
	size_t total = 0;
	for (size_t first = 0; first < count; first += IOV_MAX) {
		size_t batch = MIN(count - first, IOV_MAX);
		struct iovec local = { (char *)to + total, 0 };
		for (size_t i = 0; i < batch; i++)
			local.iov_len += ranges[first + i].iov_len;
		ssize_t got = process_vm_readv(tid, &local, 1, ranges + first, batch, 0);
		total += (size_t)MAX(got, 0);
		if (got != (ssize_t)local.iov_len)
			break;
	}
	return total;
}

bool memory_read(pid_t tid, uint64_t address, void *to, size_t size)
{
	struct iovec range = remote_range(address, size);
	return memory_gather(tid, &range, 1, to) == size;
}

void memory_warm_up(void)
{
	uint8_t from = 0, to;
	(void)!memory_read(getpid(), (uintptr_t)&from, &to, sizeof to);
}

int memory_open(pid_t tid)
{
	scoped_free char *path = text_format("/proc/%d/mem", tid);
	return open(path, O_RDONLY | O_CLOEXEC);
}
