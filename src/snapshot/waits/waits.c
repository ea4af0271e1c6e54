#include "snapshot/waits/waits.h"

#include "snapshot/waits/deadlocks.h"
#include "snapshot/waits/descriptor_wait.h"
#include "snapshot/waits/libc_locks.h"
#include "snapshot/waits/lock_wait.h"
#include "snapshot/waits/stillness.h"
#include "snapshot/waits/timeout.h"

#include <sys/wait.h>

/* A child in a deeper PID namespace has yet another id there, and is not found. */
static const struct table *children_of(struct inquiry *inquiry, const struct waiter *waiter)
{
	scoped_vec pid_vec children = { 0 };
	struct status own, status;
	if (!inquiry->has_children && status_read(waiter->process->pid, &own))
		process_list_all_children(waiter->live, &children);
	inquiry->has_children = true;
	vec_each (child, &children) {
		pid_t id = own.inner_id != own.process && status_read(*child, &status) ? status.inner_id
										       : *child;
		/* One of two with the same id is in such a namespace. */
		bool added;
		pid_t *outer_id = table_put(&inquiry->children_by_inner_id, &id, sizeof id, &added);
		*outer_id = added ? *child : 0;
	}
	return &inquiry->children_by_inner_id;
}

static void explain_child(struct inquiry *inquiry, const struct waiter *waiter, struct snapshot_wait *wait)
{
	const struct system_call *call = &waiter->seen->call;
	bool by_kind = call->kind == CALL_waitid;
	pid_t wanted = by_kind ? (pid_t)call->arguments[1] : (pid_t)call->arguments[0];
	bool any = by_kind ? (int)call->arguments[0] == P_ALL : wanted == -1,
	     one = by_kind ? (int)call->arguments[0] == P_PID : wanted > 0;
	wait->kind = "child";
	if (!inquiry->live || !(any || one))
		return;
	const struct table *children = children_of(inquiry, waiter);
	uint32_t id = one                          ? table_find(children, &wanted, sizeof wanted)
		      : table_count(children) == 1 ? 0
						   : NO_ID;
	if (id != NO_ID)
		inquiry_blame_process(inquiry, wait, *(const pid_t *)table_value(children, id));
	else if (any && table_count(children))
		wait->detail = inquiry_text(inquiry, "any of %u", table_count(children));
	/* Another thread may yet start a child that ends. */
	wait->ends_only_by_holder = one || waiter->process->threads.count == 1;
}

static struct snapshot_wait unknown_wait(struct inquiry *inquiry)
{
	const char *none = snapshot_text(inquiry->snapshot, "");
	return (struct snapshot_wait){
		.name = none, .detail = none, .holder_name = none, .descriptor = -1, .timeout_ns = NO_TIMEOUT
	};
}

static void explain(struct inquiry *inquiry, const struct waiter *waiter)
{
	struct seen_thread *seen = waiter->seen;
	struct snapshot_wait *wait = &waiter->thread->wait;
	*wait = unknown_wait(inquiry);
	if (!waiter_is_blocked(waiter))
		return;
	/* The arguments are still those of the call that pidprof's own stop interrupted. */
	if (seen->call.kind == CALL_restart_syscall && seen->observation.syscall != NO_SYSCALL)
		seen->call.kind = arch_syscall_kind(waiter_space(waiter)->arch, seen->observation.syscall);
	if (futex_wait_of(&seen->call, 0, &(struct futex_wait){ 0 }))
		seen->call.kind = CALL_futex;
	timeout_explain(inquiry, waiter, wait);
	lock_wait_explain(inquiry, waiter, wait);
	if (wait->kind && wait->until_deadline && wait->timeout_ns == NO_TIMEOUT && !*wait->detail &&
	    strcmp(wait->kind, "GIL") != 0)
		wait->detail = inquiry_text(inquiry, "with a timeout");
	if (inquiry->live)
		descriptor_wait_explain(inquiry, waiter, wait);
	if (seen->call.kind == CALL_wait4 || seen->call.kind == CALL_waitid)
		explain_child(inquiry, waiter, wait);
	/* A lock's wait goes on after a signal, but these calls fail. */
	if (wait->holder_is_process && wait->ends_only_by_holder &&
	    process_may_have_alarm(waiter->process->pid)) {
		wait->ends_only_by_holder = false;
		wait->detail = inquiry_text(inquiry, "perhaps until an alarm");
	}
	if (seen->call.kind == CALL_rt_sigtimedwait)
		wait->kind = "signal";
	if (!wait->kind && wait->timeout_ns != NO_TIMEOUT && seen->call.kind != CALL_futex)
		wait->kind = "timer";
	/* A stopped thread may have been woken without having run. */
	wait->ends_only_by_holder &= !inquiry->live || seen->observation.state == STATE_SLEEPING;
}

/* The lock or descriptor of a thread that has moved on may be another by now. */
static void forget_holder(struct inquiry *inquiry, struct snapshot_wait *wait)
{
	struct snapshot_wait known = unknown_wait(inquiry);
	if (wait->address) {
		known.kind = wait->kind;
		known.address = wait->address;
		known.name = wait->name;
	}
	*wait = known;
}

void snapshot_find_waits(struct snapshot *snapshot, seen_thread_vec *threads,
			 struct stack_symbolizer *symbolizer, bool live)
{
	struct inquiry inquiry = { snapshot, symbolizer, .live = live,
				   .by_inner_id = TABLE_OF(struct waiter *),
				   .children_by_inner_id = TABLE_OF(pid_t) };
	size_t count = snapshot->processes.count;
	scoped_free struct process *processes = allocate(count, sizeof *processes);
	for (size_t i = 0; i < count; i++) {
		struct snapshot_process *process = &snapshot->processes.items[i];
		if (!live || !process_open(&processes[i], process->pid))
			processes[i].tasks = -1;
		vec_each (thread, &process->threads) {
			struct waiter waiter = { &threads->items[inquiry.waiters.count], thread, process,
						 .live = &processes[i] };
			vec_push(&inquiry.waiters, waiter);
		}
	}
	if (live)
		stillness_begin(&inquiry);
	vec_each (waiter, &inquiry.waiters) {
		explain(&inquiry, waiter);
		if (waiter->thread == &vec_last(&waiter->process->threads))
			inquiry_forget_process(&inquiry);
	}
	vec_each (waiter, &inquiry.waiters)
		if (live && waiter->thread->wait.kind && !stillness_holds(waiter))
			forget_holder(&inquiry, &waiter->thread->wait);
	for (size_t i = 0; i < count; i++) {
		struct snapshot_process *process = &snapshot->processes.items[i];
		process->is_whole = process_count_threads(&processes[i]) == process->threads.count;
		process_close(&processes[i]);
	}
	snapshot_find_deadlocks(snapshot);
	if (inquiry.open_files.ran_out_of_time)
		profile_add_note(&snapshot->names,
				 "there was no time to search every process for the other ends of pipes, "
				 "sockets and file locks, so holders may be missing");
	vec_deinit(&inquiry.waiters);
	open_files_deinit(&inquiry.open_files);
	sockets_deinit(&inquiry.sockets);
}
