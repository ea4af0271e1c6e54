/*
 * blocks SCENE: a heap in a known state, for glibc's malloc or jemalloc. Sizes tell the kinds of block apart.
 * The first nudge sets the scene, and the second prints the allocator's own figures.
 */
#include "target.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifndef SYS_io_uring_setup
#define SYS_io_uring_setup 425
#define SYS_io_uring_enter 426
#endif

enum { COUNT = 4000, KEPT_LIMIT = 1 << 18, WORKERS = 3, HELD_BYTES = 430, LOST_BYTES = 500, FILLER = 0xee };

static void *kept[KEPT_LIMIT];
static _Atomic size_t kept_count;
static pthread_barrier_t done;

/* Null unless jemalloc is loaded. */
__attribute__((weak)) int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);

NAMED static void *filled(size_t size)
{
	return memset(malloc(size), FILLER, size < 1024 ? size : 1024);
}

static void *keep(void *block)
{
	return kept[kept_count++] = block;
}

NAMED static void wipe_stack(void)
{
	volatile char used[16384];
	for (size_t i = 0; i < sizeof used; i++)
		used[i] = 0;
}

static void finish_and_stay(void)
{
	wipe_stack();
	pthread_barrier_wait(&done);
	sleeper(NULL);
}

/* As a thread inside its allocator may. */
static void finish_and_await_mutex(void)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&mutex);
	wipe_stack();
	pthread_barrier_wait(&done);
	pthread_mutex_lock(&mutex);
}

static void run_threads(unsigned count, void *(*body)(void *))
{
	pthread_barrier_init(&done, NULL, count + 1);
	for (unsigned i = 0; i < count; i++)
		start_thread(body, &kept[i]);
	pthread_barrier_wait(&done);
}

static void run_workers(void *(*body)(void *))
{
	run_threads(WORKERS, body);
}

/* What it frees fills its cache, the fast bins and the other bins. */
static void plant_some(void)
{
	static const size_t sizes[] = { 40, 104, 888, 1000 };
	for (size_t kind = 0; kind < sizeof sizes / sizeof *sizes; kind++) {
		void *freed[COUNT];
		for (int i = 0; i < COUNT; i++) {
			keep(filled(sizes[kind]));
			freed[i] = filled(sizes[kind]);
		}
		for (int i = 0; i < COUNT; i++)
			free(freed[i]);
	}
}

static void *plant_in_thread(void *own)
{
	/* More than one of an arena's heaps can hold. */
	for (int i = 0; own == kept && i < 800; i++)
		keep(filled(100000));
	plant_some();
	finish_and_stay();
	return NULL;
}

static void planted(void)
{
	for (int i = 0; i < 3; i++) {
		keep(filled(300000));
		keep(memalign(64 << (5 * i), 3000000));
	}
	for (int i = 0; i < COUNT; i++)
		memset(keep(calloc(1, 190)), 'a', 189);
	run_workers(plant_in_thread);
	plant_some();
}

/* The main arena must then go on elsewhere. */
static void blocked_break(void)
{
	char *end = sbrk(0);
	if (mmap(end + 4096 - (uintptr_t)end % 4096, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		 -1, 0) == MAP_FAILED)
		exit(2);
	planted();
}

struct link {
	struct link *next;
};

NAMED static struct link *chain_of(int length, size_t size)
{
	struct link *first = NULL;
	while (length--) {
		struct link *link = filled(size);
		link->next = first;
		first = link;
	}
	return first;
}

static __thread void *volatile of_thread;
static void *volatile whole, *volatile *mapped;
static char *volatile inside, *volatile tagged;
static char *volatile past_end;
static void *volatile read_only[512] __attribute__((aligned(4096))) = { kept };
static volatile struct __attribute__((packed)) {
	char before;
	void *pointer;
} unaligned;

static void *hold_in_thread(void *own)
{
	of_thread = chain_of(10, HELD_BYTES);
	void *volatile on_stack = chain_of(10, HELD_BYTES);
	struct link *in_register = chain_of(10, HELD_BYTES);
	wipe_stack();
	pthread_barrier_wait(&done);
	for (;;) {
		pause();
		sink = sink + (in_register->next == on_stack);
	}
	return own;
}

/* An arena's first block may begin just where a stack ends, and would then seem to be held. */
static void begin_arena(void)
{
	keep(filled(1 << 16));
}

/* A chain and a ring. Its stack is unmapped afterwards, with all stale pointers. */
static void *lose(void *unused)
{
	begin_arena();
	chain_of(600, LOST_BYTES);
	struct link *first = chain_of(400, LOST_BYTES), *last = first;
	while (last->next)
		last = last->next;
	last->next = first;
	return unused;
}

static void lose_in_thread(void)
{
	enum { STACK_BYTES = 1 << 20 };
	void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, STACK_BYTES);
	pthread_create(&thread, &attributes, lose, NULL);
	pthread_join(thread, NULL);
	munmap(stack, STACK_BYTES);
}

static void held(void)
{
	whole = chain_of(100, HELD_BYTES);
	inside = (char *)chain_of(10, HELD_BYTES) + 101;
	tagged = (char *)chain_of(10, HELD_BYTES) + (UINT64_C(0xabcd) << 48);
	unaligned.pointer = chain_of(10, HELD_BYTES);
	mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	mapped[7] = chain_of(20, HELD_BYTES);
	read_only[7] = chain_of(10, HELD_BYTES);
	mprotect((void *)read_only, sizeof read_only, PROT_READ);
	run_workers(hold_in_thread);
}

static void leaking(void)
{
	held();
	lose_in_thread();
}

static void held_by_end(void)
{
	past_end = (char *)filled(440) + 440;
}

static void wait_in_handler(int number)
{
	(void)number;
	finish_and_stay();
}

NAMED static void hold_and_raise(void)
{
	void *volatile on_stack = chain_of(10, HELD_BYTES);
	wipe_stack();
	/* Further from the stack pointer than its red zone. */
	void *volatile beyond[64] = { on_stack };
	raise(SIGUSR1);
	sink = sink + (beyond[0] == on_stack);
}

/* The handler's stack pointer is then above the frames that it has interrupted. */
static void *nest_stacks(void *unused)
{
	char alternate[1 << 16];
	sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof alternate }, NULL);
	hold_and_raise();
	KEEP_FRAME();
	return unused;
}

static void nested_stacks(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = wait_in_handler, .sa_flags = SA_ONSTACK },
		  NULL);
	run_workers(nest_stacks);
}

static void *lose_and_return(void *result)
{
	void *volatile on_stack = chain_of(1000, LOST_BYTES);
	return on_stack ? result : NULL;
}

/* glibc keeps both stacks. The thread that is not joined still has its result. */
static void exited_threads(void)
{
	start_thread(lose_and_return, filled(HELD_BYTES));
	pthread_join(start_thread(lose_and_return, NULL), NULL);
}

static void *hold_on_stack(void *unused)
{
	void *volatile on_stack = chain_of(10, HELD_BYTES);
	whole = (void *)&on_stack;
	finish_and_stay();
	return unused;
}

/* The child has the stacks of threads that it lacks, and a variable points into one. */
static void forked(void)
{
	run_workers(hold_on_stack);
	if (!fork())
		sleeper(NULL);
}

/* Its first page holds the only pointer to a block, and is not in the page tables, as after a fork. */
static void shared(void)
{
	enum { SHARED_BYTES = 16 << 20 };
	mapped = memset(mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
			1, SHARED_BYTES);
	mapped[0] = filled(HELD_BYTES);
	madvise((void *)mapped, 4096, MADV_DONTNEED);
	lose_in_thread();
}

/* Each block has one pointer, which keeps moving: between variables, other blocks and registers. */
static void *shuffle(void *own)
{
	unsigned seed = (unsigned)((void **)own - kept);
	void **slots = (void **)own + (size_t)COUNT * (seed + 1);
	pthread_barrier_wait(&done);
	for (;;) {
		void **from = &slots[rand_r(&seed) % COUNT], **to = &slots[rand_r(&seed) % COUNT];
		struct link *link = *from;
		if (link)
			*from = link->next;
		if (link && rand_r(&seed) % 2) {
			free(link);
			continue;
		}
		link = link ? link : filled(16 + (size_t)rand_r(&seed) % 400);
		link->next = *to;
		*to = link;
	}
	return NULL;
}

static void busy(void)
{
	for (int i = 0; i < COUNT; i++)
		kept[KEPT_LIMIT - 1 - i] = filled(1000);
	run_workers(shuffle);
	lose_in_thread();
}

/* jemalloc's table of hooks, in which this one is called to cut out a new slab. */
enum { HOOK_COUNT = 9, SPLIT_HOOK = 7 };

/* Stays in the middle of a refill of its cache, which has taken the rest of one slab and needs another. */
static void *stay_in_refill(void *unused)
{
	enum { BYTES = 256, UNCACHED = 1 << 8 };
	void (*hooks[HOOK_COUNT])(void);
	void *(*mallocx)(size_t, int) = dlsym(RTLD_DEFAULT, "mallocx");
	unsigned arena;
	void *usual, *own = (void *)hooks;
	char name[40];
	mallctl("arenas.create", &arena, &(size_t){ sizeof arena }, NULL, 0);
	mallctl("thread.arena", NULL, NULL, &arena, sizeof arena);
	keep(mallocx(BYTES, UNCACHED));
	/* As in any working thread, the cache has blocks of other sizes. */
	keep(filled(16));
	snprintf(name, sizeof name, "arena.%u.extent_hooks", arena);
	mallctl(name, (void *)&usual, &(size_t){ sizeof usual }, NULL, 0);
	memcpy((void *)hooks, usual, sizeof hooks);
	hooks[SPLIT_HOOK] = finish_and_await_mutex;
	mallctl(name, NULL, NULL, (void *)&own, sizeof own);
	/* With larger pages a slab lasts for several refills. */
	while (kept_count < KEPT_LIMIT)
		keep(filled(BYTES));
	return unused;
}

static void refilling(void)
{
	/* It keeps locks that a second thread might need. */
	run_threads(1, stay_in_refill);
}

/* The list of the emptied bin still has the lost blocks. */
static void *lose_and_empty_cache(void *unused)
{
	begin_arena();
	for (int i = 0; i < 10; i++)
		filled(8);
	mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
	keep(filled(16));
	finish_and_stay();
	return unused;
}

static void emptied_cache(void)
{
	run_threads(1, lose_and_empty_cache);
}

/* jemalloc's calls leave it on the stack, and its second word is the block's address. */
NAMED static uintptr_t record_of_new_block(int memory)
{
	/* No slab has blocks of that size, even with pages of 64 KiB. */
	enum { LARGE_BYTES = 256 << 10, RECORD_ALIGNMENT = 64, NEAR_STACK_BYTES = 8 << 10 };
	static _Thread_local uintptr_t left_behind[512];
	uintptr_t block = (uintptr_t)filled(LARGE_BYTES), record = 0, second;
	pread(memory, left_behind, sizeof left_behind, (off_t)((uintptr_t)&second - sizeof left_behind));
	for (size_t i = 0; i < sizeof left_behind / sizeof *left_behind; i++)
		if (pread(memory, &second, sizeof second, (off_t)(left_behind[i] + sizeof second)) > 0 &&
		    second == block && left_behind[i] % RECORD_ALIGNMENT == 0 &&
		    labs((long)(left_behind[i] - (uintptr_t)&second)) > NEAR_STACK_BYTES)
			record = left_behind[i];
	memset(left_behind, 0, sizeof left_behind);
	return record;
}

/* Like a thread that is about to return a large block, it has only the record. It loses another such block.
 */
static void *hold_only_record(void (*finish)(void))
{
	int memory = open("/proc/self/mem", O_RDONLY);
	begin_arena();
	volatile uintptr_t record = record_of_new_block(memory);
	record_of_new_block(memory);
	if (!record)
		exit(2);
	finish();
	return NULL;
}

static void *hold_record_at_mutex(void *unused)
{
	(void)unused;
	return hold_only_record(finish_and_await_mutex);
}

static void allocating(void)
{
	run_threads(1, hold_record_at_mutex);
}

static void *hold_record_asleep(void *unused)
{
	(void)unused;
	return hold_only_record(finish_and_stay);
}

static void stale_record(void)
{
	run_threads(1, hold_record_asleep);
}

static void keep_one_in(int share, size_t size)
{
	enum { TOTAL_BYTES = 64 << 20 };
	size_t count = TOTAL_BYTES / size;
	for (size_t i = 0; i < count; i++)
		kept[i] = memset(filled(size), 1, size);
	for (size_t i = 0; i < count - 1; i++)
		if (i % (size_t)share)
			free(kept[i]);
}

static void full(void)
{
	keep_one_in(1, 1000);
}

static void fragmented(void)
{
	keep_one_in(100, 1000);
}

/* About a third of the holes have a whole page. */
static void small_holes(void)
{
	keep_one_in(21, 264);
}

static void unreturned(void)
{
	keep_one_in(KEPT_LIMIT, 1000);
}

static void *wait_out(void *milliseconds)
{
	int set = epoll_create1(0);
	while (epoll_wait(set, &(struct epoll_event){ 0 }, 1, *(int *)milliseconds) == 0)
		continue;
	_exit(1);
}

/* As InnoDB does. Where io_uring is forbidden, there is no such wait to disturb. */
static void *await_completion(void *unused)
{
	int ring = (int)syscall(SYS_io_uring_setup, 1, (uint64_t[16]){ 0 });
	if (ring < 0)
		return unused;
	syscall(SYS_io_uring_enter, ring, 0, 1, 1, NULL, 0);
	_exit(1);
}

static void short_waits(void)
{
	start_thread(await_completion, NULL);
	static int periods[] = { 50, 310, 770 };
	for (size_t i = 0; i < sizeof periods / sizeof *periods; i++)
		start_thread(wait_out, &periods[i]);
}

static void long_wait(void)
{
	static int period = 1000000;
	start_thread(wait_out, &period);
}

static void start_again(int number)
{
	(void)number;
	execl("/proc/self/exe", "blocks", NULL);
}

static void execs(void)
{
	signal(SIGUSR1, start_again);
	long_wait();
}

/* Sizes that lead into a block, out of the heap and nowhere, and links that go round. */
static void scribbled(void)
{
	planted();
	const char *given = getenv("SEED");
	unsigned seed = given ? (unsigned)strtoul(given, NULL, 10) : 0;
	((uintptr_t *)kept[kept_count / 2])[-1] = 0;
	for (unsigned left = seed; left; left--) {
		uintptr_t *block = kept[(size_t)rand_r(&seed) % kept_count];
		uintptr_t values[] = { 0, 1, (uintptr_t)rand_r(&seed) % 4096 * 16 + 5, -(uintptr_t)15,
				       (uintptr_t)block };
		block[rand_r(&seed) % 2 ? -1 : 4] = values[rand_r(&seed) % 5];
	}
}

/* A thread's arena follows the header of its first heap. */
static void broken_arena(void)
{
	enum { HEAP_BYTES = 64 << 20 };
	planted();
	for (size_t i = 0; i < kept_count; i++) {
		uintptr_t *heap = (uintptr_t *)((uintptr_t)kept[i] / HEAP_BYTES * HEAP_BYTES);
		if (((uintptr_t *)kept[i])[-1] & 4) {
			memset((char *)*heap + 200, 0, 100);
			return;
		}
	}
}

/* The allocator's own figures: bytes in use and free. */
static void print_books(void)
{
	struct books {
		size_t arena, free_chunks, fast_chunks, mapped_chunks, mapped, unused, fast, used, free, top;
	} books = { 0 }, (*wide)(void) = dlsym(RTLD_DEFAULT, "mallinfo2");
	struct mallinfo (*narrow)(void) = dlsym(RTLD_DEFAULT, "mallinfo");
	if (mallctl) {
		mallctl("epoch", NULL, NULL, &(uint64_t){ 1 }, sizeof(uint64_t));
		mallctl("stats.allocated", &books.used, &(size_t){ sizeof books.used }, NULL, 0);
	} else if (wide) {
		books = wide();
	} else if (narrow) {
		struct mallinfo old = narrow();
		books = (struct books){ .mapped = (size_t)old.hblkhd,
					.used = (size_t)old.uordblks,
					.free = (size_t)old.fordblks };
	}
	printf("%zu %zu\n", books.used + books.mapped, books.free);
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*set_up)(void);
	} scenes[] = { { "planted", planted },
		       { "blocked_break", blocked_break },
		       { "held", held },
		       { "leaking", leaking },
		       { "held_by_end", held_by_end },
		       { "nested_stacks", nested_stacks },
		       { "exited_threads", exited_threads },
		       { "shared", shared },
		       { "execs", execs },
		       { "small_holes", small_holes },
		       { "forked", forked },
		       { "busy", busy },
		       { "refilling", refilling },
		       { "allocating", allocating },
		       { "stale_record", stale_record },
		       { "emptied_cache", emptied_cache },
		       { "full", full },
		       { "fragmented", fragmented },
		       { "unreturned", unreturned },
		       { "short_waits", short_waits },
		       { "long_wait", long_wait },
		       { "broken_arena", broken_arena },
		       { "scribbled", scribbled } };
	keep(filled(1));
	ready();
	await_nudge();
	for (size_t i = 0; count > 1 && i < sizeof scenes / sizeof *scenes; i++)
		if (strcmp(scenes[i].name, arguments[1]) == 0)
			scenes[i].set_up();
	wipe_stack();
	ready();
	await_nudge();
	print_books();
	fflush(stdout);
	await_nudge();
	return 0;
}
