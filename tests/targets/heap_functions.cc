/* When nudged, keeps 8 MiB through each way of allocating, and 64 MiB in small blocks. */
#include "target.h"

#include <malloc.h>
#include <new>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

static const size_t SIZE = 8 << 20;
static void *volatile kept;
static void *(*volatile allocate)(size_t) = malloc;
static void (*volatile release)(void *) = free;

static void *map(size_t size)
{
	return mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void *attach(size_t size)
{
	int id = shmget(IPC_PRIVATE, size, 0600);
	void *segment = shmat(id, NULL, 0);
	shmctl(id, IPC_RMID, NULL);
	return segment;
}

/* Memory that pidprof does not see being mapped, where the segment was. */
static void detach_and_cover(void *segment)
{
	shmdt(segment);
	syscall(SYS_mmap, segment, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static const std::align_val_t LINE{ 64 };

#define WAY(name, ...)                                                                                       \
	NAMED static void name()                                                                             \
	{                                                                                                    \
		__VA_ARGS__;                                                                                 \
		KEEP_FRAME();                                                                                \
	}

WAY(by_malloc, kept = malloc(SIZE))
WAY(by_calloc, kept = calloc(SIZE / 8, 8))
WAY(by_realloc, kept = malloc(SIZE / 2); kept = realloc(kept, SIZE))
WAY(by_memalign, kept = memalign(64, SIZE))
WAY(by_aligned_alloc, kept = aligned_alloc(64, SIZE))
WAY(by_posix_memalign, sink = posix_memalign((void **)&kept, 64, SIZE))
WAY(by_new, kept = new char[SIZE])
WAY(by_nothrow_new, kept = new (std::nothrow) char[SIZE])
WAY(by_aligned_new, kept = operator new(SIZE / 2, LINE); kept = operator new[](SIZE / 2, LINE))
WAY(by_aligned_nothrow_new, kept = operator new(SIZE / 2, LINE, std::nothrow);
    kept = operator new[](SIZE / 2, LINE, std::nothrow))
WAY(by_valloc, kept = valloc(SIZE))
WAY(by_pvalloc, kept = pvalloc(SIZE))
WAY(by_shmat, kept = attach(SIZE))
WAY(detached, detach_and_cover(attach(SIZE)))
WAY(by_mremap, kept = mremap(map(SIZE / 2), SIZE / 2, SIZE, MREMAP_MAYMOVE))
WAY(by_partial_munmap, munmap(map(2 * SIZE), SIZE))
WAY(by_mmap, kept = map(SIZE); shmdt(kept))
WAY(by_variable, kept = allocate(SIZE))
WAY(by_thread, kept = malloc(SIZE))
WAY(half_written, kept = calloc(1, 8 * SIZE); memset(kept, 1, 4 * SIZE))
WAY(freed_by_variable, release(kept = malloc(SIZE)))
WAY(freed, kept = malloc(SIZE); free(kept))
WAY(small_blocks, for (int i = 0; i < 65536; i++) kept = malloc(1024))

int main()
{
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	ready();
	await_nudge();
	by_malloc(), by_calloc(), by_realloc(), by_memalign(), by_aligned_alloc(), by_posix_memalign();
	by_new(), by_mremap(), by_partial_munmap(), freed(), small_blocks();
	by_nothrow_new(), by_aligned_new(), by_aligned_nothrow_new();
	by_valloc(), by_pvalloc(), by_shmat(), detached();
	by_mmap(), by_variable(), half_written(), freed_by_variable();
	pthread_join(start_thread([](void *unused) { return by_thread(), unused; }, NULL), NULL);
	try {
		kept = new char[SIZE << 36];
	} catch (const std::bad_alloc &) {
		ready();
	}
	await_nudge();
}
