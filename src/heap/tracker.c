#include "heap/tracker.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/priority.h"
#include "base/rlimits.h"
#include "base/text.h"
#include "base/worker.h"
#include "heap/allocation_stack.h"
#include "heap/hooks/got_patch.h"
#include "heap/live_blocks.h"
#include "heap/throttle.h"
#include "space/live.h"

#include <linux/futex.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#define WATCH_NS (10 * MILLISECOND)
#define SWEEP_NS (250 * MILLISECOND)

struct tracker {
	struct process process;
	struct allocation_stacks stacks;
	struct holder holder;
	struct allocator allocator;
	struct installation installation;
	struct got_patcher got;
	struct live live;
	struct allocation_table allocations;
	struct throttle throttle;
	struct capture_facts facts;
	struct robust_list_head robust_head;
	struct robust_list robust_entry;
	int64_t began_ns, older_bytes, watch_due_ns, sweep_due_ns;
	uint64_t widest_interval;
	double lost_bytes;
	bool target_gone; /* it has exited or called exec */
	pid_t own_tid;    /* of `thread`, whose death the kernel marks in the stub */
	pthread_t thread;
	pthread_mutex_t lock;
	sem_t installed;
	bool started, working;
	_Atomic bool displaced; /* by another pidprof, which now owns the hooks */
	struct error failure;
	_Atomic bool stopping;
	_Atomic int64_t samples;
	int done_fd;
};

static struct space *space_of(struct tracker *tracker)
{
	return &tracker->stacks.process.space;
}

static int64_t anonymous_bytes(const struct tracker *tracker)
{
	return process_anonymous_bytes(process_live_thread(&tracker->process));
}

struct tracker *tracker_create(struct process process, struct modules *modules, uint64_t interval,
			       bool fixed_interval)
{
	struct tracker *tracker = allocate(1, sizeof *tracker);
	fd_limit_raise();
	tracker->process = process;
	allocation_stacks_init(&tracker->stacks, &tracker->process, modules);
	holder_init(&tracker->holder, &tracker->process);
	tracker->installation = NO_INSTALLATION;
	got_patcher_init(&tracker->got, &tracker->holder, &tracker->facts, &tracker->allocator,
			 &tracker->installation, space_of(tracker));
	throttle_init(&tracker->throttle, interval, fixed_interval, clock_now());
	tracker->widest_interval = interval;
	tracker->allocations = EMPTY_ALLOCATION_TABLE;
	tracker->done_fd = eventfd(0, EFD_CLOEXEC);
	pthread_mutex_init(&tracker->lock, NULL);
	sem_init(&tracker->installed, 0, 0);
	return tracker;
}

static void tracker_stop(struct tracker *tracker)
{
	tracker->stopping = true;
	if (tracker->started)
		pthread_join(tracker->thread, NULL);
	tracker->started = false;
}

void tracker_destroy(struct tracker *tracker)
{
	tracker_stop(tracker);
	allocation_table_deinit(&tracker->allocations);
	live_deinit(&tracker->live);
	got_patcher_deinit(&tracker->got);
	installation_deinit(&tracker->installation);
	holder_deinit(&tracker->holder);
	allocator_deinit(&tracker->allocator);
	allocation_stacks_deinit(&tracker->stacks);
	process_close(&tracker->process);
	fd_release(&tracker->done_fd);
	free(tracker);
}

bool tracker_examine(struct tracker *tracker, bool despite_seccomp, struct error *err)
{
	return allocator_examine(&tracker->allocator, &tracker->process, space_of(tracker),
				 tracker->stacks.process.python.interpreter.build, despite_seccomp, err);
}

static void futex(_Atomic uint32_t *word, int operation, uint32_t value, int64_t timeout_ns)
{
	struct timespec timeout = timespec_of(timeout_ns);
	syscall(SYS_futex, word, operation, value, &timeout);
}

/* False if the thread has given up waiting. */
static bool resume_caller(struct mailbox *mailbox, uint32_t ready)
{
	bool awaited = atomic_compare_exchange_strong(&mailbox->state, &ready,
						      ready - MAILBOX_READY + MAILBOX_PHASES);
	futex(&mailbox->state, FUTEX_WAKE, INT32_MAX, 0);
	return awaited;
}

/* 0 if it has been detached already. */
static uint64_t segment_bytes(const struct space *space, uint64_t address)
{
	scoped_maps maps = { 0 };
	const struct mapping *mapping =
		space_read_maps(space, &maps) ? vec_find_range(&maps.mappings, address) : NULL;
	return mapping && text_starts(mapping->path, "/SYSV") ? mapping->end - address : 0;
}

/* Answers one mailbox. The block is entered before its thread goes on, so its free cannot be missed. */
static void answer(struct tracker *tracker, struct mailbox *mailbox, uint32_t ready)
{
	int64_t began = clock_now();
	struct mailbox_message message = mailbox->message;
	bool is_segment = message.hook == HOOK_SHMAT;
	uint64_t size = is_segment ? segment_bytes(space_of(tracker), message.address) : message.size;
	bool believable = size && message.size && message.address && !(message.size >> ADDRESS_BITS) &&
			  !(message.address >> ADDRESS_BITS) && !(message.interval >> ADDRESS_BITS);
	bool is_mapping = hook_is_mapping(message.hook);
	struct live_item item = {
		.start = message.address,
		.end = message.address + (is_mapping ? round_up(size, space_of(tracker)->page_bytes) : size),
		.weight = message.interval && believable
				  ? -1 / expm1(-(double)message.size / (double)message.interval)
				  : 1,
		.site = believable ? allocation_stacks_find_site(&tracker->stacks, &tracker->allocator,
								 &message, &tracker->allocations)
				   : NO_ID,
		.is_segment = is_segment,
	};
	double bytes = item.weight * (double)(item.end - item.start);
	bool wanted = item.site != NO_ID,
	     entered = wanted && (is_mapping || live_add_block(&tracker->live, item));
	if (is_mapping)
		live_follow_unmappings(&tracker->live);
	bool awaited = resume_caller(mailbox, ready);
	double sampled_bytes = is_segment ? item.weight * SEGMENT_NOMINAL_BYTES : bytes;
	throttle_charge(&tracker->throttle, wanted ? sampled_bytes : 0, clock_now() - began);
	if (entered && !awaited && !is_mapping)
		live_retract_block(&tracker->live, item);
	tracker->lost_bytes += wanted && !entered && awaited ? bytes : 0;
	if (!entered || !awaited)
		return;
	if (is_mapping)
		live_add_mapping(&tracker->live, item);
	allocation_table_values(&tracker->allocations, item.site)[HEAP_ALLOCATIONS] += item.weight;
	allocation_table_values(&tracker->allocations, item.site)[HEAP_ALLOCATED] += bytes;
	tracker->samples++;
}

static bool has_filter(pid_t tid)
{
	struct status status;
	return status_read(tid, &status) && status.seccomp_mode;
}

static void do_periodic_work(struct tracker *tracker, int64_t now_ns)
{
	enum { TIME_SHARE = 20 };
	struct stub_shared *shared = tracker->installation.shared;
	throttle_adjust(&tracker->throttle, now_ns, tracker->live.blocks.count);
	shared->interval = tracker->throttle.interval;
	shared->every_mapping = !tracker->throttle.limiting;
	tracker->widest_interval = MAX(tracker->widest_interval, tracker->throttle.interval);
	live_follow_unmappings(&tracker->live);
	if (now_ns >= tracker->sweep_due_ns) {
		live_sweep(&tracker->live);
		tracker->sweep_due_ns = now_ns + SWEEP_NS;
	}
	if (now_ns < tracker->watch_due_ns)
		return;
	if (!stub_is_present(&tracker->installation))
		tracker->target_gone = true;
	else if (!stub_is_ours(&tracker->installation))
		tracker->displaced = true;
	/* The stub does not see a filter that is set up through a pointer from dlsym. */
	else if (!tracker->allocator.despite_seccomp && has_filter(space_live_thread(space_of(tracker))))
		shared->sandboxed = true;
	else
		got_patcher_update(&tracker->got);
	tracker->watch_due_ns = now_ns + MAX(WATCH_NS, TIME_SHARE * (clock_now() - now_ns));
}

static void serve(struct tracker *tracker)
{
	struct stub_shared *shared = tracker->installation.shared;
	while (!tracker->stopping && !tracker->target_gone && !tracker->displaced && !shared->sandboxed) {
		uint32_t rung = shared->doorbell;
		pthread_mutex_lock(&tracker->lock);
		shared->stalled = false;
		for (int i = 0; i < MAILBOXES; i++) {
			uint32_t state = shared->mailboxes[i].state;
			if (state % MAILBOX_PHASES == MAILBOX_READY)
				answer(tracker, &shared->mailboxes[i], state);
		}
		do_periodic_work(tracker, clock_now());
		pthread_mutex_unlock(&tracker->lock);
		futex(&shared->doorbell, FUTEX_WAIT, rung, WATCH_NS);
	}
}

/* Before the target can see the memory. The list's links stay in pidprof, out of the target's reach. */
static void prepare_shared(struct stub_shared *shared, void *context)
{
	struct tracker *tracker = context;
	for (int i = 0; i < QUANTILES; i++)
		shared->quantiles[i] = (uint32_t)ldexp(-log((i + 0.5) / QUANTILES), QUANTILE_SHIFT);
	shared->draws = (uint64_t)clock_now();
	shared->interval = tracker->throttle.interval;
	shared->every_mapping = shared->stalled = true;
	tracker->robust_head.futex_offset = (char *)&shared->owner - (char *)&tracker->robust_entry;
	tracker->robust_head.list.next = &tracker->robust_entry;
	shared->owner = (uint32_t)tracker->own_tid;
}

static bool has_filtered_thread(const struct process *process)
{
	scoped_vec pid_vec tids = { 0 };
	process_list_threads(process, &tids);
	vec_each (tid, &tids)
		if (has_filter(*tid))
			return true;
	return false;
}

static bool install(struct tracker *tracker)
{
	tracker->robust_head.list.next = tracker->robust_entry.next = &tracker->robust_head.list;
	tracker->own_tid = gettid();
	syscall(SYS_set_robust_list, &tracker->robust_head, sizeof tracker->robust_head);
	if (!stub_install(&tracker->installation, &tracker->holder, &tracker->allocator, prepare_shared,
			  tracker, &tracker->failure))
		return false;
	capture_facts_add_pause(&tracker->facts, tracker->installation.pause_ns);
	live_init(&tracker->live, tracker->installation.shared, space_of(tracker)->page_bytes);
	tracker->older_bytes = anonymous_bytes(tracker);
	got_patcher_rewrite(&tracker->got, GOT_TO_STUB);
	/* From here on the stub hears of a new filter itself. */
	if (!tracker->allocator.despite_seccomp && has_filtered_thread(&tracker->process))
		tracker->installation.shared->sandboxed = true;
	tracker->installation.shared->lost_bytes = 0;
	tracker->facts.start_ns = clock_read(CLOCK_REALTIME);
	tracker->began_ns = clock_now();
	return true;
}

/* The hooks stay until the results have been collected, so that no free is missed. */
static void await_stop(struct tracker *tracker)
{
	struct stub_shared *shared = tracker->installation.shared;
	shared->stalled = true;
	eventfd_write(tracker->done_fd, 1);
	do {
		for (int i = 0; i < MAILBOXES; i++) {
			uint32_t state = shared->mailboxes[i].state;
			if (state % MAILBOX_PHASES == MAILBOX_READY)
				resume_caller(&shared->mailboxes[i], state);
		}
	} while (!tracker->stopping && usleep(1000) == 0);
}

static void *run(void *argument)
{
	struct tracker *tracker = argument;
	scoped(starvation_guard_stop) struct starvation_guard guard = { 0 };
	bool working = tracker->working = install(tracker);
	sem_post(&tracker->installed);
	if (working) {
		pthread_setname_np(pthread_self(), "pidprof sampler");
		priority_claim(&guard);
		serve(tracker);
		await_stop(tracker);
	}
	/* The unload lock holds only while the stub has an owner. */
	if (working && !tracker->target_gone && !tracker->displaced)
		got_patcher_rewrite(&tracker->got, GOT_RESTORED);
	if (tracker->installation.shared)
		tracker->installation.shared->owner = 0;
	tracker->robust_head.list.next = &tracker->robust_head.list;
	return NULL;
}

void tracker_start(struct tracker *tracker)
{
	tracker->started = worker_start(&tracker->thread, run, tracker, &tracker->failure);
	priority_leave_to_sampler();
}

bool tracker_await_hooks(struct tracker *tracker, struct error *err)
{
	while (tracker->started && sem_wait(&tracker->installed))
		continue;
	*err = tracker->failure;
	return tracker->working;
}

void tracker_finish(struct tracker *tracker, struct profile *profile)
{
	tracker_stop(tracker);
	const char *path = got_patcher_left_hooked(&tracker->got);
	if (path)
		profile_add_note(
			profile,
			"some calls, such as those of %s, still pass through the hooks, which now only "
			"hand them on: there was no safe moment to restore them",
			path);
}

int tracker_done_fd(const struct tracker *tracker)
{
	return tracker->done_fd;
}

void tracker_pause(struct tracker *tracker)
{
	pthread_mutex_lock(&tracker->lock);
	tracker->installation.shared->stalled = true;
}

void tracker_resume(struct tracker *tracker)
{
	pthread_mutex_unlock(&tracker->lock);
}

int64_t tracker_samples(const struct tracker *tracker)
{
	return tracker->samples;
}

/* A free that bypasses the hooks cannot be seen, but blocks that outweigh the whole process give it away. */
static double exceeded_bytes(const struct tracker *tracker, const struct allocation_table *live, double error)
{
	double committed = 0, held = (double)anonymous_bytes(tracker);
	for (uint32_t id = 0; id < table_count(&live->sites); id++)
		if (((const struct allocation_site *)table_key(&live->sites, id))->mapping == NO_ID)
			committed += allocation_table_values(live, id)[HEAP_COMMITTED];
	return committed - 4 * error > held ? held : 0;
}

static struct estimate estimate_of(const struct tracker *tracker)
{
	return (struct estimate){
		.processes = 1,
		.samples = tracker->samples,
		.older_bytes = tracker->older_bytes,
		.least_interval = tracker->throttle.least_interval,
		.widest_interval = tracker->widest_interval,
		.fixed_interval = tracker->throttle.fixed,
		.lost_bytes = tracker->lost_bytes + (double)tracker->installation.shared->lost_bytes,
	};
}

struct estimate tracker_collect(struct tracker *tracker, struct stack_symbolizer *symbolizer,
				struct profile *profile)
{
	scoped(allocation_table_deinit) struct allocation_table copy = EMPTY_ALLOCATION_TABLE;
	scoped(live_blocks_deinit) struct live_blocks blocks;
	pthread_mutex_lock(&tracker->lock);
	live_follow_unmappings(&tracker->live);
	live_sweep(&tracker->live);
	scoped_free uint32_t *sites = allocation_table_add_all(&copy, &tracker->allocations);
	struct estimate estimate = estimate_of(tracker);
	estimate.target_gone = tracker->target_gone;
	estimate.live_samples = tracker->live.blocks.count;
	const struct space *space = estimate.target_gone ? NULL : space_of(tracker);
	estimate.variance = live_count_mappings(&tracker->live, space, &tracker->allocations, &copy);
	live_blocks_init(&blocks, &tracker->live, sites, &tracker->process, space);
	pthread_mutex_unlock(&tracker->lock);
	estimate.variance += live_blocks_count(&blocks, &symbolizer->native, &copy);
	estimate.exceeded_bytes = space ? exceeded_bytes(tracker, &copy, sqrt(estimate.variance)) : 0;
	allocation_table_symbolize(&copy, symbolizer, profile);
	return estimate;
}

struct estimate tracker_collect_totals(struct tracker *tracker, struct stack_symbolizer *symbolizer,
				       struct profile *profile)
{
	allocation_table_symbolize(&tracker->allocations, symbolizer, profile);
	return estimate_of(tracker);
}

struct capture_facts tracker_facts(struct tracker *tracker)
{
	pthread_mutex_lock(&tracker->lock);
	struct capture_facts facts = tracker->facts;
	pthread_mutex_unlock(&tracker->lock);
	facts.duration_ns = clock_now() - tracker->began_ns;
	return facts;
}

void tracker_add_warnings(struct tracker *tracker, struct profile *profile)
{
	pthread_mutex_lock(&tracker->lock);
	got_patcher_add_notes(&tracker->got,
			      stack_process_runs_python(&tracker->stacks.process) ||
				      *tracker->stacks.walker.pythons.builds.unsupported.text,
			      profile);
	if (tracker->holder.restarted_timeout)
		profile_add_note(profile,
				 "every thread was waiting, so one was woken to map the hooks, and its "
				 "timeout began afresh");
	if (tracker->installation.shared->sandboxed)
		profile_add_note(profile,
				 "the capture ended early, because the target set up a seccomp filter");
	pthread_mutex_unlock(&tracker->lock);
}

bool tracker_was_displaced(const struct tracker *tracker)
{
	return tracker->displaced;
}

void tracker_release_modules(struct tracker *tracker, struct stack_symbolizer *symbolizer)
{
	pthread_mutex_lock(&tracker->lock);
	module_vec retired = allocation_stacks_retire_modules(&tracker->stacks);
	pthread_mutex_unlock(&tracker->lock);
	allocation_table_release_modules(&tracker->allocations, &tracker->lock, symbolizer, &retired);
	pthread_mutex_lock(&tracker->lock);
	scoped_free uint32_t *new_ids = allocation_table_merge_sites(&tracker->allocations);
	if (new_ids)
		live_renumber_sites(&tracker->live, new_ids);
	pthread_mutex_unlock(&tracker->lock);
}
