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
	REASON_SHORT_LIVES,
	REASON_OUTRANKED,
	REASON_DISTURBED_CALL
};

/*
 * A probe's timer spares a thread that wakes on an idle CPU the setting of the kernel's own, so probes find a
 * light load's waits too cheap. Perf events come closer there, but under a heavy load they overstate the
 * waits and slow the target. So unlike the reasons above, this one comes and goes.
 */
enum light_load {
	LIGHT_LOAD_NEVER,
	LIGHT_LOAD_NOW,
	LIGHT_LOAD_ENDED,
	LIGHT_LOAD_RULED_OUT, /* as a reason, for good: perf events are refused, see less or cost too much */
};

/* Start it zeroed, but for `asked`. A reason or a refusal stays, unless the target's safety overrides it or
 * short-lived threads cease to come. */
struct engine_choice {
	enum engine asked;
	enum engine_reason reason;
	enum light_load light_load;
	bool uses_perf, has_used_perf, user_only;
	bool stops_python;
	int short_lives_ended;  /* how many times REASON_SHORT_LIVES has been withdrawn */
	int64_t turned_ns;      /* how long ptrace had sampled before the turn to perf events */
	int64_t raised_rate_hz; /* of perf events, if it is not the one that was asked for */
	struct error refusal;   /* of perf events, or "" */
	bool refused_for_cost;  /* by pidprof itself */
	int placed, unplaced;   /* among the latest CPU samples of native code */
};

void engine_choice_give_reason(struct engine_choice *choice, enum engine_reason reason);

void engine_choice_end_short_lives(struct engine_choice *choice);

/* Perf events would slow the target, which counts for more than the truth of some shares. */
void engine_choice_note_cost(struct engine_choice *choice, bool has_priority);

/* For each CPU sample that stops have tried to take of native code. */
void engine_choice_count(struct engine_choice *choice, bool placed);

/* False once no load, however light, can change the engine. */
bool engine_choice_heeds_light_load(const struct engine_choice *choice);

bool engine_choice_wants_perf(const struct engine_choice *choice);

/* For the header of a report. */
void engine_choice_describe(const struct engine_choice *choice, char *text, size_t size);
