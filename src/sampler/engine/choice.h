/* Which engine takes the CPU samples of native code, and why. */
#pragma once

#include "perf/events.h"

enum engine { ENGINE_PTRACE, ENGINE_PERF, ENGINE_AUTO };

/* Why ptrace will not do. */
enum engine_reason {
	REASON_NONE,
	REASON_KERNEL_FRAMES,
	REASON_NO_PRIORITY,
	REASON_UNPLACED,
	REASON_OUTRANKED,
	REASON_DISTURBED_CALL
};

/* Start it zeroed, but for `asked`. Once there is a reason it stays, and so does a refusal. */
struct engine_choice {
	enum engine asked;
	enum engine_reason reason;
	bool uses_perf, user_only;
	bool stops_python;
	int64_t turned_ns;      /* how long ptrace had sampled before the turn to perf events */
	int64_t raised_rate_hz; /* of perf events, if it is not the one that was asked for */
	struct error refusal;   /* of perf events, or "" */
	int placed, unplaced;   /* among the latest CPU samples of native code */
};

static inline void engine_choice_give_reason(struct engine_choice *choice, enum engine_reason reason)
{
	if (!choice->reason)
		choice->reason = reason;
}

/* For each CPU sample that stops have tried to take of native code. */
void engine_choice_count(struct engine_choice *choice, bool placed);

bool engine_choice_wants_perf(const struct engine_choice *choice);

/* For the header of a report. */
void engine_choice_describe(const struct engine_choice *choice, char *text, size_t size);
