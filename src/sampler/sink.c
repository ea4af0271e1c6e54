#include "sampler/sink.h"

#include "profile/columns.h"
#include "runtimes/python/threads.h"

#include <stdio.h>

const char *observation_state_text(struct observation observation)
{
	static const char *const texts[] = {
		[STATE_RUNNING] = STATE_TEXT_RUNNING,   [STATE_QUEUED] = STATE_TEXT_QUEUED,
		[STATE_SLEEPING] = STATE_TEXT_SLEEPING, [STATE_UNINTERRUPTIBLE] = STATE_TEXT_UNINTERRUPTIBLE,
		[STATE_STOPPED] = STATE_TEXT_STOPPED,   [STATE_UNKNOWN] = "unknown",
	};
	return texts[observation.state];
}

const char *observation_gil_text(struct observation observation)
{
	static const char *const texts[] = {
		[GIL_UNRELATED] = "", [GIL_HELD] = GIL_TEXT_HELD, [GIL_WANTED] = GIL_TEXT_WANTED
	};
	return texts[observation.gil];
}

struct syscall_text observation_syscall_text(struct observation observation, const struct arch *arch)
{
	struct syscall_text result = { "" };
	const char *name = arch_syscall_name(arch, observation.syscall);
	if (name)
		snprintf(result.text, sizeof result.text, "%s", name);
	else if (observation.syscall != NO_SYSCALL)
		snprintf(result.text, sizeof result.text, "syscall %d", observation.syscall);
	return result;
}
