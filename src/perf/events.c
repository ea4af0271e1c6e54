#include "perf/events.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/rlimits.h"
#include "perf/record.h"
#include "proc/kernel.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

/* An event takes over a kilobyte of the kernel's memory. */
enum { EVENT_LIMIT = 1 << 16 };

/* Any user may lock 512 KiB for each CPU, unless another of their programs has. */
enum { LEAST_RING_BYTES = 256 << 10, USUAL_RING_BYTES = 512 << 10, ALL_RINGS_LIMIT_BYTES = 64 << 20 };
#define RING_SPAN_NS (50 * MILLISECOND)

static int open_event(struct perf_event_attr attr, pid_t tid, int cpu)
{
	attr.size = sizeof attr;
	attr.type = PERF_TYPE_SOFTWARE;
	attr.exclude_hv = attr.use_clockid = true;
	attr.clockid = CLOCK_MONOTONIC;
	return (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* An event of pidprof's own that counts nothing. Its ring is read by the clock, so it wakes nobody. */
static int open_dummy(int cpu, bool user_only)
{
	return open_event((struct perf_event_attr){ .config = PERF_COUNT_SW_DUMMY,
						    .disabled = true,
						    .exclude_kernel = user_only,
						    .watermark = true,
						    .wakeup_watermark = UINT32_MAX },
			  0, cpu);
}

static bool explain(struct error *err)
{
	return fail(
		err, "perf events are refused (%s); %s", strerror(errno),
		errno == EACCES || errno == EPERM
			? "run as root or with CAP_PERFMON, or set kernel.perf_event_paranoid to 2 or less"
			: "use --engine ptrace");
}

enum perf_access perf_find_access(struct error *why)
{
	scoped_fd all = open_dummy(-1, false);
	if (all >= 0)
		return PERF_ALL_TIME;
	scoped_fd user = open_dummy(-1, true);
	return user >= 0 || explain(why) ? PERF_USER_TIME : PERF_NO_TIME;
}

static void close_rings(struct perf_events *events)
{
	int cause = errno;
	vec_each (ring, &events->rings)
		perf_ring_close(ring);
	vec_deinit(&events->rings);
	errno = cause;
}

static bool open_rings(struct perf_events *events, int cpus, size_t bytes)
{
	for (int cpu = 0; cpu < cpus; cpu++) {
		struct perf_ring ring;
		int fd = open_dummy(cpu, true);
		/* That CPU is offline. */
		if (fd < 0 && errno == ENODEV)
			continue;
		if (fd < 0 || !perf_ring_open(&ring, cpu, fd, bytes)) {
			close_rings(events);
			return false;
		}
		vec_push(&events->rings, ring);
	}
	return events->rings.count;
}

size_t perf_events_needed(size_t threads)
{
	/* glibc reads a file for this, and a tick may ask. */
	static _Atomic size_t cpus;
	if (!cpus)
		cpus = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
	return threads * cpus;
}

bool perf_events_open(struct perf_events *events, const struct perf_options *options, size_t threads,
		      struct error *err)
{
	size_t cpus = (size_t)sysconf(_SC_NPROCESSORS_CONF), bytes = USUAL_RING_BYTES,
	       needed = perf_events_needed(threads);
	if (needed > EVENT_LIMIT)
		return fail(err,
			    "perf events would be needed for %zu pairs of a thread and a CPU, past the limit "
			    "of %d; use --engine ptrace",
			    needed, EVENT_LIMIT);
	events->options = *options;
	while (bytes < (size_t)(RING_SPAN_NS / options->period_ns) * options->stack_bytes &&
	       2 * bytes * cpus <= ALL_RINGS_LIMIT_BYTES)
		bytes *= 2;
	for (; bytes >= LEAST_RING_BYTES; bytes /= 2)
		if (open_rings(events, (int)cpus, bytes))
			return true;
	return fail(err, "cannot map a buffer for perf events (%s); raise ulimit -l", strerror(errno));
}

static struct perf_event_attr sampling_attr(const struct perf_options *options)
{
	return (struct perf_event_attr){
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = (uint64_t)options->period_ns,
		.sample_type = perf_sample_fields(perf_takes_chain(options)),
		.sample_regs_user = perf_register_mask(host_arch),
		.sample_stack_user = options->stack_bytes,
		.exclude_kernel = options->access != PERF_ALL_TIME,
		.exclude_callchain_kernel = !options->kernel_frames,
		.exclude_callchain_user = !options->user_frames,
		.inherit = true,
		.inherit_thread = !options->subprocesses && kernel_is_at_least(5, 13),
		.task = true,
		.mmap = true,
		.comm = true,
		.comm_exec = true,
		.sample_id_all = true,
	};
}

bool perf_events_add(struct perf_events *events, pid_t tid, struct error *err)
{
	vec_each (ring, &events->rings) {
		int fd = open_event(sampling_attr(&events->options), tid, ring->cpu);
		if (fd < 0 && errno != EMFILE)
			return errno == ESRCH || explain(err);
		vec_push(&events->fds, fd);
		if (fd < 0 || fd >= fd_ceiling(FD_FOR_SAFETY))
			return fail(
				err,
				"perf events need a descriptor for each thread on each CPU; raise ulimit -n");
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
			return explain(err);
	}
	return true;
}

void perf_events_close(struct perf_events *events)
{
	vec_each (fd, &events->fds)
		fd_release(fd);
	vec_deinit(&events->fds);
	close_rings(events);
}

int64_t perf_events_capacity_ns(const struct perf_events *events)
{
	return (int64_t)(events->rings.items[0].bytes / events->options.stack_bytes - 1) *
	       events->options.period_ns;
}
