#include "base/rlimits.h"

#include "base/file.h"
#include "base/host.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
	BRIEF_FDS = 16,      /* what all threads together open for a moment, with room to spare */
	LEAST_KEPT_FDS = 12, /* for one process and the modules that have no path */
	REPORT_FDS = 6,
	USUAL_MOST_FDS = 16384,
	STACK_BYTES = 1 << 20,
	LEAST_ROOM_BYTES = 8 << 20,
	SPARE_ROOM_BYTES = 3 << 20,
};

static bool space_is_limited;
static _Atomic bool shortages[SHORTAGE_COUNT];

/* Counts down from `limit` past `wanted` free descriptors. Below 0, that many are lacking. */
static int below_free_fds(int limit, int wanted)
{
	while (wanted)
		wanted -= fcntl(--limit, F_GETFD) < 0;
	return limit;
}

/*
 * Once a process has threads, the kernel waits out an RCU grace period each time that it enlarges the table
 * of descriptors. That takes 10 to 20 ms, for which a stopped thread of the target would be held too.
 */
static void enlarge_descriptor_table(int count)
{
	int highest = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, count - 1);
	fd_release(&highest);
}

int fd_ceiling(enum fd_use use)
{
	static _Atomic int usable;
	if (!usable) {
		usable = below_free_fds(fd_limit_raise(), BRIEF_FDS);
		enlarge_descriptor_table(MIN(usable, USUAL_MOST_FDS));
	}
	return use == FD_FOR_SPEED ? usable / 2 : use == FD_FOR_SAFETY ? usable - usable / 4 : usable;
}

/* The soft limit is not lifted yet, since a program that pidprof starts would inherit that. */
static bool check_descriptors(int wanted, struct error *err)
{
	struct rlimit files = { RLIM_INFINITY, RLIM_INFINITY };
	getrlimit(RLIMIT_NOFILE, &files);
	int soft = (int)MIN(files.rlim_cur, INT_MAX), hard = (int)MIN(files.rlim_max, INT_MAX);
	int lacking = -below_free_fds(hard, wanted);
	if (lacking > 0)
		return fail(err, "the limit of %d open files is too low; raise ulimit -n to %d or more", hard,
			    hard + lacking);
	if (below_free_fds(soft, BRIEF_FDS) < 0)
		fd_limit_raise();
	return true;
}

/* A stack that cannot grow ends in SIGSEGV, where an allocation would fail with a message. */
__attribute__((noinline)) static void grow_stack(void)
{
	volatile char room[STACK_BYTES];
	room[0] = 0;
	(void)room;
}

/* libdw does not check all of its allocations, and crashes right after one that fails. */
static void on_crash(int signal)
{
	if (errno == ENOMEM)
		out_of_memory();
	raise(signal);
}

static bool prepare_address_space(struct error *err)
{
	struct rlimit space = { RLIM_INFINITY, RLIM_INFINITY }, stack = { 0 };
	getrlimit(RLIMIT_AS, &space);
	if (space.rlim_cur == RLIM_INFINITY)
		return true;
	uint64_t least = host_address_space_bytes() + LEAST_ROOM_BYTES;
	if (space.rlim_cur < least)
		return fail(err,
			    "the limit of %" PRIu64
			    " KiB of address space is too low; raise ulimit -v to well "
			    "over %" PRIu64,
			    (uint64_t)space.rlim_cur >> 10, least >> 10);
	space_is_limited = true;
	struct sigaction action = { .sa_handler = on_crash, .sa_flags = (int)SA_RESETHAND };
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGABRT, &action, NULL);
	if (getrlimit(RLIMIT_STACK, &stack) == 0 && stack.rlim_cur / 2 >= STACK_BYTES)
		grow_stack();
		/* By default glibc reserves 8 MiB for each thread's stack, and 64 MiB for its allocations. */
#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1);
#endif
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_setattr_default_np(&attributes);
	pthread_attr_destroy(&attributes);
	return true;
}

bool limits_prepare(bool reads_target, struct error *err)
{
	return check_descriptors(reads_target ? BRIEF_FDS + LEAST_KEPT_FDS : REPORT_FDS, err) &&
	       prepare_address_space(err);
}

bool address_space_has_room(void)
{
	if (!space_is_limited)
		return true;
	void *probe = mmap(NULL, SPARE_ROOM_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return probe != MAP_FAILED && munmap(probe, SPARE_ROOM_BYTES) == 0;
}

void shortage_report(enum shortage shortage)
{
	shortages[shortage] = true;
}

const char *shortage_note(enum shortage shortage)
{
	static const char *const notes[] = {
		[SHORTAGE_PROCESSES] = "some child processes were left out for lack of file descriptors; "
				       "raise ulimit -n",
		[SHORTAGE_FILES] = "some modules could not be kept open for lack of file descriptors, so "
				   "names and callers may be missing; raise ulimit -n",
		[SHORTAGE_MEMORY] =
			"some symbols or debug information did not fit in memory, so names, lines "
			"and callers may be missing; raise ulimit -v",
		[SHORTAGE_MODULE_IDS] = "too many modules were in use at once, so some frames have no module",
		[SHORTAGE_CODE_STORE] = "new Python code came faster than it could be named, so some Python "
					"frames are missing",
	};
	return shortages[shortage] ? notes[shortage] : NULL;
}
