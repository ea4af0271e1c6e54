#include "runtimes/go/goroutines.h"

/* The runtime's numbers. It has only ever added to them. */
enum status {
	STATUS_IDLE,
	STATUS_RUNNABLE,
	STATUS_RUNNING,
	STATUS_SYSCALL,
	STATUS_WAITING,
	STATUS_DEAD = 6,
	STATUS_MOVING_STACK = 8,
	STATUS_PREEMPTED,
	STATUS_LEAKED,
	STATUS_SPARE,           /* kept for a thread of C's that may call Go */
	STATUS_SCANNED = 0x1000 /* a flag, by which the collector locks the stack */
};

/* A larger batch saves little, and gives its goroutines more time to change. */
enum { BATCH = 32, ATTEMPTS = 8, STACK_LIMIT_BYTES = 1 << 20 };

/* What matters of a g. It has no padding, so that two can be compared as bytes. */
struct g {
	uint64_t status, id, thread, wait_reason, stop_count, start_pc, pc, sp, link, stack_low, stack_high;
};

enum outcome { OUTCOME_DONE, OUTCOME_TORN, OUTCOME_UNREADABLE };

struct reader {
	struct go_process *process;
	const struct space *space;
	goroutine_visitor *visit;
	void *context;
	byte_vec structures, stacks;
};

/* Reads the ranges one after another, and goes on past those that fail. */
static void gather_each(const struct space *space, const struct iovec *ranges, size_t count, byte_vec *to,
			bool *failed)
{
	size_t total = 0;
	for (size_t i = 0; i < count; i++)
		total += ranges[i].iov_len;
	vec_reserve(to, total);
	for (size_t i = 0, at = 0; total && i < count;) {
		size_t end = at + space_gather(space, ranges + i, count - i, to->items + at);
		for (; i < count && at + ranges[i].iov_len <= end; i++)
			at += ranges[i].iov_len;
		if (i < count) {
			failed[i] = true;
			at += ranges[i++].iov_len;
		}
	}
}

static struct g decode(const struct go_layout *layout, const uint8_t *copy)
{
	uint32_t status;
	memcpy(&status, copy + layout->g.status, sizeof status);
	status &= ~(uint32_t)STATUS_SCANNED;
	if (status == STATUS_IDLE || status == STATUS_DEAD || status == STATUS_SPARE)
		return (struct g){ .status = STATUS_DEAD };
	struct g g = { status, go_word(copy, layout->g.id), .thread = go_word(copy, layout->g.thread) };
	/* A thread uses this stack, even if the collector calls its worker "waiting". */
	bool is_in_use = status == STATUS_RUNNING || status == STATUS_MOVING_STACK ||
			 (g.thread && status != STATUS_SYSCALL);
	if (is_in_use) {
		g.status = STATUS_RUNNING;
		return g;
	}
	g.wait_reason = copy[layout->g.wait_reason];
	g.stop_count = copy[layout->g.stop_count];
	g.start_pc = go_word(copy, layout->g.start_pc);
	g.pc = go_word(copy, status == STATUS_SYSCALL ? layout->g.syscall_pc : layout->g.saved_pc);
	g.sp = go_word(copy, status == STATUS_SYSCALL ? layout->g.syscall_sp : layout->g.saved_sp);
	g.link = status == STATUS_SYSCALL ? 0 : go_word(copy, layout->g.saved_link);
	g.stack_low = go_word(copy, layout->g.stack_low);
	g.stack_high = go_word(copy, layout->g.stack_high);
	return g;
}

static void read_structures(struct reader *reader, const uint64_t *addresses, size_t count, struct g *gs,
			    bool *failed)
{
	const struct go_layout *layout = &reader->process->layout;
	struct iovec ranges[BATCH] = { 0 };
	for (size_t i = 0; i < count; i++)
		ranges[i] = remote_range(addresses[i], layout->g.bytes);
	gather_each(reader->space, ranges, count, &reader->structures, failed);
	for (size_t i = 0; i < count; i++)
		gs[i] = failed[i] ? (struct g){ 0 }
				  : decode(layout, reader->structures.items + i * layout->g.bytes);
}

static size_t stack_bytes_of(const struct g *g)
{
	return span_holds((struct span){ g->stack_low, g->stack_high }, g->sp)
		       ? MIN(g->stack_high - g->sp, STACK_LIMIT_BYTES)
		       : 0;
}

static const char *state_of(struct reader *reader, const struct g *g)
{
	static const char *const states[] = {
		[STATUS_RUNNABLE] = "runnable",   [STATUS_RUNNING] = "running",
		[STATUS_SYSCALL] = "syscall",     [STATUS_WAITING] = "waiting",
		[STATUS_PREEMPTED] = "preempted", [STATUS_LEAKED] = "leaked",
	};
	const char *reason =
		g->status == STATUS_WAITING
			? go_process_wait_reason(reader->process, reader->space, (uint8_t)g->wait_reason)
			: "";
	return *reason ? reason : g->status < COUNT_OF(states) ? states[g->status] : NULL;
}

static pid_t inner_tid_of(const struct reader *reader, uint64_t thread)
{
	uint64_t tid;
	return thread &&
			       space_read(reader->space, thread + reader->process->layout.m.tid, &tid,
					  sizeof tid) &&
			       tid <= INT32_MAX
		       ? (pid_t)tid
		       : 0;
}

/* Go 1.26 does not count the stops for system calls, so there only the bytes can tell. */
static bool stack_is_still(const struct reader *reader, const struct g *g, const uint8_t *stack)
{
	size_t bytes = stack_bytes_of(g);
	scoped_free uint8_t *again = allocate(bytes, 1);
	return space_read(reader->space, g->sp, again, bytes) && !memcmp(again, stack, bytes);
}

static enum outcome deliver(struct reader *reader, const struct g *g, const uint8_t *stack,
			    bool is_last_attempt)
{
	if (g->status == STATUS_DEAD)
		return OUTCOME_DONE;
	struct goroutine goroutine = {
		.id = g->id,
		.state = state_of(reader, g),
		.on_thread = g->status == STATUS_RUNNING || g->status == STATUS_SYSCALL,
		.inner_tid = inner_tid_of(reader, g->thread),
		/* It is a return address, unless the goroutine has yet to start. */
		.pc = g->pc - (g->pc != g->start_pc),
		.sp = g->sp,
		.link = g->link,
		.stack = stack,
		.stack_bytes = stack_bytes_of(g),
		.is_cut = g->stack_high - g->sp > STACK_LIMIT_BYTES,
		.is_last_attempt = is_last_attempt,
	};
	/* SP is outside the stack while the collector moves it. */
	if (g->status != STATUS_RUNNING && !goroutine.stack_bytes)
		return OUTCOME_TORN;
	if (g->status == STATUS_SYSCALL && !stack_is_still(reader, g, stack))
		return OUTCOME_TORN;
	return reader->visit(reader->context, &goroutine) ? OUTCOME_DONE : OUTCOME_TORN;
}

static void read_batch(struct reader *reader, const uint64_t *addresses, size_t count, bool is_last_attempt,
		       enum outcome *outcomes)
{
	struct g before[BATCH], after[BATCH];
	struct iovec stacks[BATCH] = { 0 };
	bool failed[BATCH] = { 0 }, any_alive = false;
	read_structures(reader, addresses, count, before, failed);
	for (size_t i = 0; i < count; i++) {
		stacks[i] = remote_range(before[i].sp, stack_bytes_of(&before[i]));
		after[i] = before[i];
		any_alive |= before[i].status != STATUS_DEAD;
	}
	gather_each(reader->space, stacks, count, &reader->stacks, failed);
	if (any_alive)
		read_structures(reader, addresses, count, after, failed);
	for (size_t i = 0, at = 0; i < count; at += stacks[i++].iov_len)
		outcomes[i] =
			failed[i] ? OUTCOME_UNREADABLE
			: memcmp(&before[i], &after[i], sizeof *before)
				? OUTCOME_TORN
				: deliver(reader, &before[i], reader->stacks.items + at, is_last_attempt);
}

/* The runtime only appends, and never frees a g; but the array that a longer one replaces is freed. */
static bool read_list(const struct go_layout *layout, const struct space *space, word_vec *addresses,
		      size_t *over_limit)
{
	struct {
		uint64_t array, length, capacity;
	} list, after;
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		if (!space_read(space, layout->goroutines, &list, sizeof list) || list.length > list.capacity)
			continue;
		addresses->count = MIN(list.length, GOROUTINE_LIMIT);
		*over_limit = list.length - addresses->count;
		vec_reserve(addresses, addresses->count);
		if (space_read(space, list.array, addresses->items, addresses->count * sizeof(uint64_t)) &&
		    space_read(space, layout->goroutines, &after, sizeof after) &&
		    after.array == list.array) {
			/* It stores the length first. */
			while (addresses->count && !vec_last(addresses))
				addresses->count--;
			return true;
		}
	}
	return false;
}

bool goroutines_read(struct go_process *process, const struct space *space, goroutine_visitor *visit,
		     void *context, struct goroutine_losses *losses)
{
	*losses = (struct goroutine_losses){ 0 };
	scoped_vec word_vec addresses = { 0 };
	if (!read_list(&process->layout, space, &addresses, &losses->over_limit))
		return false;
	struct reader reader = { .process = process, .space = space, .visit = visit, .context = context };
	for (size_t first = 0; first < addresses.count; first += BATCH) {
		enum outcome outcomes[BATCH];
		size_t count = MIN(addresses.count - first, BATCH);
		read_batch(&reader, addresses.items + first, count, false, outcomes);
		for (size_t i = 0; i < count; i++) {
			for (int attempt = 2; attempt <= ATTEMPTS && outcomes[i] == OUTCOME_TORN; attempt++)
				read_batch(&reader, addresses.items + first + i, 1, attempt == ATTEMPTS,
					   &outcomes[i]);
			losses->torn += outcomes[i] == OUTCOME_TORN;
			losses->unreadable += outcomes[i] == OUTCOME_UNREADABLE;
		}
	}
	vec_deinit(&reader.structures);
	vec_deinit(&reader.stacks);
	return true;
}
