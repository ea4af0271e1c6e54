#include "heap/tracer.h"

#include "base/clock.h"
#include "base/file.h"
#include "heap/callers.h"
#include "heap/live.h"
#include "heap/slots.h"
#include "heap/throttle.h"
#include "sampler/seat.h"

#include <inttypes.h>
#include <linux/futex.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#define WATCH_NS (10 * MILLISECOND)
#define SWEEP_NS (250 * MILLISECOND)

struct tracer {
	struct callers callers;
	struct allocator allocator;
	struct installation installation;
	struct slots slots;
	struct live live;
	struct ledger ledger;
	struct throttle throttle;
	struct capture_facts facts;
	struct robust_list_head robust_head;
	struct robust_list robust_entry;
	int64_t began_ns, older_bytes, watch_due_ns, sweep_due_ns;
	uint64_t widest_interval;
	double lost_bytes;
	pid_t tid;     /* a live thread; 0 once the process has exited or called exec */
	pid_t own_tid; /* of `thread`, whose death the kernel marks in the stub; another thread installs that
			*/
	pthread_t thread;
	pthread_mutex_t lock;
	sem_t installed;
	bool started, working;
	struct error failure;
	_Atomic bool stopping;
	_Atomic int64_t samples;
	int done_fd;
};

static const struct process *process_of(const struct tracer *tracer)
{
	return &tracer->callers.roster->process;
}

struct tracer *tracer_create(struct process process, struct modules *modules, uint64_t interval)
{
	struct tracer *tracer = allocate(1, sizeof *tracer);
	fd_limit_raise();
	callers_init(&tracer->callers, process, modules);
	slots_init(&tracer->slots, process_of(tracer), &tracer->allocator, &tracer->installation,
		   &tracer->callers.roster->code);
	throttle_init(&tracer->throttle, interval, clock_now());
	tracer->ledger = EMPTY_LEDGER;
	tracer->done_fd = eventfd(0, EFD_CLOEXEC);
	pthread_mutex_init(&tracer->lock, NULL);
	sem_init(&tracer->installed, 0, 0);
	return tracer;
}

void tracer_destroy(struct tracer *tracer)
{
	tracer_stop(tracer);
	ledger_deinit(&tracer->ledger);
	live_deinit(&tracer->live);
	slots_deinit(&tracer->slots);
	installation_deinit(&tracer->installation);
	allocator_deinit(&tracer->allocator);
	callers_deinit(&tracer->callers);
	fd_release(&tracer->done_fd);
	free(tracer);
}

bool tracer_examine(struct tracer *tracer, bool despite_seccomp, struct error *err)
{
	return allocator_examine(&tracer->allocator, process_of(tracer), &tracer->callers.roster->code,
				 despite_seccomp, err);
}

static void futex(_Atomic uint32_t *word, int operation, uint32_t value, int64_t timeout_ns)
{
	struct timespec timeout = timespec_of(timeout_ns);
	syscall(SYS_futex, word, operation, value, &timeout);
}

/* Answers one mailbox. The block is entered before its thread goes on, so its free cannot be missed. */
static void answer(struct tracer *tracer, struct mailbox *mailbox, uint32_t ready)
{
	int64_t began = clock_now();
	struct mailbox_letter letter = mailbox->letter;
	bool believable = letter.size && letter.address && !(letter.size >> ADDRESS_BITS) &&
			  !(letter.address >> ADDRESS_BITS) && !(letter.interval >> ADDRESS_BITS);
	bool is_mapping = hook_is_mapping(letter.hook);
	struct live_item item = {
		.start = letter.address,
		.end = letter.address + (is_mapping ? round_up(letter.size, PAGE_BYTES) : letter.size),
		.weight = letter.interval && believable
				  ? -1 / expm1(-(double)letter.size / (double)letter.interval)
				  : 1,
		.account = believable ? callers_account(&tracer->callers, &tracer->allocator, &letter,
							&tracer->ledger)
				      : NO_ID,
	};
	double bytes = item.weight * (double)(item.end - item.start);
	bool wanted = item.account != NO_ID,
	     entered = wanted && (is_mapping || live_add_block(&tracer->live, item));
	if (is_mapping)
		live_follow_unmappings(&tracer->live);
	bool awaited = atomic_compare_exchange_strong(&mailbox->state, &ready,
						      ready - MAILBOX_READY + MAILBOX_PHASES);
	futex(&mailbox->state, FUTEX_WAKE, INT32_MAX, 0);
	throttle_charge(&tracer->throttle, wanted ? bytes : 0, clock_now() - began);
	if (entered && !awaited && !is_mapping)
		live_retract_block(&tracer->live, item);
	tracer->lost_bytes += wanted && !entered && awaited ? bytes : 0;
	if (!entered || !awaited)
		return;
	if (is_mapping)
		live_add_mapping(&tracer->live, item);
	ledger_values(&tracer->ledger, item.account)[HEAP_ALLOCATIONS] += item.weight;
	ledger_values(&tracer->ledger, item.account)[HEAP_ALLOCATED] += bytes;
	tracer->samples++;
}

static void note_pause(struct tracer *tracer, int64_t pause_ns)
{
	if (pause_ns)
		capture_facts_add_pause(&tracer->facts, pause_ns);
}

static void keep_house(struct tracer *tracer, int64_t now_ns)
{
	enum { TIME_SHARE = 20 };
	struct stub_shared *shared = tracer->installation.shared;
	throttle_adjust(&tracer->throttle, now_ns, tracer->live.blocks.count);
	shared->interval = tracer->throttle.interval;
	shared->every_mapping = !tracer->throttle.limiting;
	tracer->widest_interval = MAX(tracer->widest_interval, tracer->throttle.interval);
	live_follow_unmappings(&tracer->live);
	if (now_ns >= tracer->sweep_due_ns) {
		live_sweep(&tracer->live);
		tracer->sweep_due_ns = now_ns + SWEEP_NS;
	}
	if (now_ns < tracer->watch_due_ns)
		return;
	if (!stub_is_present(&tracer->installation, tracer->tid) &&
	    !stub_is_present(&tracer->installation, tracer->tid = process_live_thread(process_of(tracer))))
		tracer->tid = 0;
	else if (slots_changed(&tracer->slots, tracer->tid))
		note_pause(tracer, slots_hook(&tracer->slots));
	tracer->watch_due_ns = now_ns + MAX(WATCH_NS, TIME_SHARE * (clock_now() - now_ns));
}

static void serve(struct tracer *tracer)
{
	struct stub_shared *shared = tracer->installation.shared;
	while (!tracer->stopping && tracer->tid) {
		uint32_t rung = shared->doorbell;
		pthread_mutex_lock(&tracer->lock);
		shared->stalled = false;
		for (int i = 0; i < MAILBOXES; i++) {
			uint32_t state = shared->mailboxes[i].state;
			if (state % MAILBOX_PHASES == MAILBOX_READY)
				answer(tracer, &shared->mailboxes[i], state);
		}
		keep_house(tracer, clock_now());
		pthread_mutex_unlock(&tracer->lock);
		futex(&shared->doorbell, FUTEX_WAIT, rung, WATCH_NS);
	}
}

/* Before the target can see the memory. The list's links stay in pidprof, where the target cannot reach them.
 */
static void prepare_shared(struct stub_shared *shared, void *context)
{
	struct tracer *tracer = context;
	for (int i = 0; i < QUANTILES; i++)
		shared->quantiles[i] = (uint32_t)ldexp(-log((i + 0.5) / QUANTILES), QUANTILE_SHIFT);
	shared->draws = (uint64_t)clock_now();
	shared->interval = tracer->throttle.interval;
	shared->every_mapping = shared->stalled = true;
	tracer->robust_head.futex_offset = (char *)&shared->owner - (char *)&tracer->robust_entry;
	tracer->robust_head.list.next = &tracer->robust_entry;
	shared->owner = (uint32_t)tracer->own_tid;
}

static bool install(struct tracer *tracer)
{
	tracer->robust_head.list.next = tracer->robust_entry.next = &tracer->robust_head.list;
	tracer->own_tid = gettid();
	syscall(SYS_set_robust_list, &tracer->robust_head, sizeof tracer->robust_head);
	if (!stub_install(&tracer->installation, process_of(tracer), &tracer->allocator, prepare_shared,
			  tracer, &tracer->failure))
		return false;
	note_pause(tracer, tracer->installation.pause_ns);
	live_init(&tracer->live, tracer->installation.shared);
	tracer->tid = process_live_thread(process_of(tracer));
	tracer->older_bytes = process_anonymous_bytes(tracer->tid);
	note_pause(tracer, slots_hook(&tracer->slots));
	tracer->installation.shared->lost_bytes = 0;
	tracer->facts.start_ns = clock_read(CLOCK_REALTIME);
	tracer->began_ns = clock_now();
	return true;
}

static void *run(void *argument)
{
	struct tracer *tracer = argument;
	bool working = tracer->working = install(tracer);
	sem_post(&tracer->installed);
	if (working) {
		pthread_setname_np(pthread_self(), "pidprof sampler");
		seat_claim_priority();
		serve(tracer);
	}
	if (tracer->installation.shared)
		tracer->installation.shared->owner = 0;
	tracer->robust_head.list.next = &tracer->robust_head.list;
	for (int i = 0; working && i < MAILBOXES; i++)
		futex(&tracer->installation.shared->mailboxes[i].state, FUTEX_WAKE, INT32_MAX, 0);
	if (working && tracer->tid)
		slots_restore(&tracer->slots);
	eventfd_write(tracer->done_fd, 1);
	return NULL;
}

bool tracer_start(struct tracer *tracer, struct error *err)
{
	int cause = pthread_create(&tracer->thread, NULL, run, tracer);
	tracer->started = !cause;
	if (cause)
		return fail(err, "pidprof cannot start a thread: %s; raise the limit on processes",
			    strerror(cause));
	while (sem_wait(&tracer->installed))
		continue;
	*err = tracer->failure;
	return tracer->working;
}

void tracer_stop(struct tracer *tracer)
{
	tracer->stopping = true;
	if (tracer->started)
		pthread_join(tracer->thread, NULL);
	tracer->started = false;
}

int tracer_done_fd(const struct tracer *tracer)
{
	return tracer->done_fd;
}

void tracer_pause(struct tracer *tracer)
{
	pthread_mutex_lock(&tracer->lock);
	tracer->installation.shared->stalled = true;
}

void tracer_resume(struct tracer *tracer)
{
	pthread_mutex_unlock(&tracer->lock);
}

int64_t tracer_samples(const struct tracer *tracer)
{
	return tracer->samples;
}

static struct short_text size_text(double bytes)
{
	return quantity_text((int64_t)fmin(bytes, 0x1p62), UNIT_BYTES);
}

/* A free that bypasses the hooks cannot be seen, but blocks that outweigh the whole process give it away. */
static void note_missed_frees(const struct tracer *tracer, const struct ledger *live, double error,
			      struct profile *profile)
{
	double committed = 0, held = (double)process_anonymous_bytes(tracer->tid);
	for (uint32_t id = 0; id < table_count(&live->accounts); id++)
		if (((const struct account *)table_key(&live->accounts, id))->mapping == NO_ID)
			committed += ledger_values(live, id)[HEAP_COMMITTED];
	if (tracer->tid && committed - 4 * error > held)
		profile_add_note(profile,
				 "live blocks exceed the %s that the process holds: it may free some "
				 "through a pointer saved before the attach",
				 size_text(held).text);
}

static void add_notes(const struct tracer *tracer, double error, struct profile *profile)
{
	enum { FEW_SAMPLES = 25 };
	profile_note_older_memory(profile, tracer->older_bytes);
	scoped_free char *widened = tracer->widest_interval > tracer->throttle.least_interval
					    ? text_format(" (up to %s under load)",
							  size_text((double)tracer->widest_interval).text)
					    : text_copy("");
	profile_add_note(profile,
			 "estimated from %" PRId64
			 " samples, one in %s%s; the expected error of the live bytes is %s",
			 (int64_t)tracer->samples, size_text((double)tracer->throttle.least_interval).text,
			 widened, size_text(error).text);
	if (tracer->live.blocks.count < FEW_SAMPLES)
		profile_add_note(profile,
				 "only %zu sampled blocks are live, so small blocks may be off by more than "
				 "that; capture for longer, or lower --sample-interval",
				 tracer->live.blocks.count);
	double lost = tracer->lost_bytes + (double)tracer->installation.shared->lost_bytes;
	if (lost > 0)
		profile_add_note(profile,
				 "about %s were allocated while pidprof could not keep up, and are not shown",
				 size_text(lost).text);
	for (uint32_t id = 0; id < table_count(&tracer->slots.foreign); id++)
		profile_add_note(profile, "%s calls some other allocator, and is not followed",
				 (const char *)table_key(&tracer->slots.foreign, id));
	if (!tracer->tid)
		profile_add_note(profile, "the target exited or called exec: live is what it had not freed, "
					  "and committed is unknown");
}

void tracer_collect(struct tracer *tracer, struct namer *namer, struct profile *profile)
{
	scoped(ledger_deinit) struct ledger copy = EMPTY_LEDGER;
	pthread_mutex_lock(&tracer->lock);
	live_follow_unmappings(&tracer->live);
	live_sweep(&tracer->live);
	for (uint32_t id = 0; id < table_count(&tracer->ledger.accounts); id++)
		memcpy(ledger_values(&copy, ledger_copy_account(&copy, &tracer->ledger, id, NULL)),
		       ledger_values(&tracer->ledger, id), HEAP_VALUES * sizeof(double));
	double error = sqrt(live_count(&tracer->live, tracer->tid, &tracer->ledger, &copy));
	add_notes(tracer, error, profile);
	note_missed_frees(tracer, &copy, error, profile);
	profile->facts = tracer->facts;
	profile->facts.duration_ns = clock_now() - tracer->began_ns;
	pthread_mutex_unlock(&tracer->lock);
	ledger_name(&copy, namer, profile);
}
