#include "perf/ring.h"

#include "base/file.h"

#include <sys/mman.h>

static size_t control_bytes(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

bool perf_ring_open(struct perf_ring *ring, int cpu, int fd, size_t bytes)
{
	void *memory = mmap(NULL, control_bytes() + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED) {
		fd_release(&fd);
		return false;
	}
	*ring = (struct perf_ring){ cpu, fd, memory, bytes, 0 };
	return true;
}

void perf_ring_close(struct perf_ring *ring)
{
	munmap(ring->control, control_bytes() + ring->bytes);
	fd_release(&ring->fd);
}

void perf_ring_begin(struct perf_ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

const uint64_t *perf_ring_next(const struct perf_ring *ring, uint64_t *position, word_vec *joined,
			       size_t *size)
{
	if (*position >= ring->head)
		return NULL;
	const uint8_t *data = (const uint8_t *)ring->control + ring->control->data_offset;
	size_t offset = *position & (ring->bytes - 1), before_end = ring->bytes - offset;
	const void *record = data + offset;
	*size = MAX(((const struct perf_event_header *)record)->size, sizeof(struct perf_event_header));
	*position += *size;
	if (*size <= before_end)
		return record;
	vec_reserve(joined, *size / sizeof *joined->items + 1);
	memcpy(joined->items, record, before_end);
	memcpy((uint8_t *)joined->items + before_end, data, *size - before_end);
	return joined->items;
}

void perf_ring_end(struct perf_ring *ring)
{
	__atomic_store_n(&ring->control->data_tail, ring->head, __ATOMIC_RELEASE);
}
