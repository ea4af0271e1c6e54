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

/* Start it zeroed, but for `asked`. A reason or a refusal stays, unless the target's safety overrides it. */
struct engine_choice {
	enum engine asked;
	enum engine_reason reason;
	bool uses_perf, user_only;
	bool stops_python;
	int64_t turned_ns;      /* how long ptrace had sampled before the turn to perf events */
	int64_t raised_rate_hz; /* of perf events, if it is not the one that was asked for */
	struct error refusal;   /* of perf events, or "" */
	bool refused_for_cost;  /* by pidprof itself */
	int placed, unplaced;   /* among the latest CPU samples of native code */
};

void engine_choice_give_reason(struct engine_choice *choice, enum engine_reason reason);

/* Perf events would slow the target, which counts for more than the truth of some shares. */
void engine_choice_note_cost(struct engine_choice *choice, bool has_priority);

/* For each CPU sample that stops have tried to take of native code. */
void engine_choice_count(struct engine_choice *choice, bool placed);

bool engine_choice_wants_perf(const struct engine_choice *choice);

/* For the header of a report. */
void engine_choice_describe(const struct engine_choice *choice, char *text, size_t size);
