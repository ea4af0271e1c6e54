/* Handing a sample to pidprof, and waiting while it unwinds the thread. */
#pragma once

#include "hook.h"

static void ring_doorbell(void)
{
	area.shared.doorbell++;
	stub_system_call(STUB_FUTEX, &area.shared.doorbell, FUTEX_WAKE, 1, NULL);
}

/* A signal restarts the wait, but only so often. */
static bool await_answer(struct mailbox *mailbox, uint32_t ready)
{
	enum { WAITS = 4 };
	const int64_t timeout[] = { 0, STUB_PATIENCE_MS * 1000000 / WAITS };
	for (int timeouts = 0, waits = 0;
	     mailbox->state == ready && timeouts < WAITS && waits < 1000 && is_watched(); waits++)
		timeouts += stub_system_call(STUB_FUTEX, &mailbox->state, FUTEX_WAIT, ready, timeout) ==
			    -TIMED_OUT;
	return !atomic_compare_exchange_strong(&mailbox->state, &ready,
					       ready - MAILBOX_READY + MAILBOX_PHASES);
}

/* Every system call lies between these two. */
FAST bool begin_system_calls(void)
{
	area.shared.callers++;
	return !area.shared.sandboxed;
}

FAST void end_system_calls(void)
{
	area.shared.callers--;
}

static bool deliver(enum hook hook, word address, word size, word interval, struct frame frame)
{
	for (int i = 0; i < MAILBOXES && !area.shared.stalled && is_watched(); i++) {
		struct mailbox *mailbox = &area.shared.mailboxes[i];
		uint32_t state = mailbox->state;
		if (state % MAILBOX_PHASES != MAILBOX_FREE ||
		    !atomic_compare_exchange_strong(&mailbox->state, &state, state + MAILBOX_FILLING))
			continue;
		struct mailbox_message *message = &mailbox->message;
		message->hook = hook;
		message->thread_id = (uint32_t)stub_system_call(STUB_GETTID, NULL, 0, 0, NULL);
		message->address = address;
		message->size = size;
		message->interval = interval;
		message->thread_pointer = stub_thread_pointer();
		message->caller_sp = frame.caller_sp;
		message->caller_fp = frame.record[0];
		message->return_address = frame.record[1];
		mailbox->state = state + MAILBOX_READY;
		ring_doorbell();
		if (await_answer(mailbox, state + MAILBOX_READY))
			return true;
		area.shared.stalled = true;
	}
	return false;
}

static void post(enum hook hook, word address, word size, word interval, struct frame frame)
{
	if (begin_system_calls() && !deliver(hook, address, size, interval, frame))
		area.shared.lost_bytes += size > interval ? size : interval;
	end_system_calls();
}
