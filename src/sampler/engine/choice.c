#include "sampler/engine/choice.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

void engine_choice_give_reason(struct engine_choice *choice, enum engine_reason reason)
{
	if (choice->reason && reason != REASON_DISTURBED_CALL)
		return;
	choice->reason = reason;
	if (choice->refused_for_cost)
		choice->refusal = (struct error){ 0 };
	choice->refused_for_cost = false;
}

void engine_choice_end_short_lives(struct engine_choice *choice)
{
	choice->reason = REASON_NONE;
	choice->short_lives_ended++;
}

void engine_choice_note_cost(struct engine_choice *choice, bool has_priority)
{
	bool is_for_shares = choice->reason && choice->reason != REASON_KERNEL_FRAMES &&
			     choice->reason != REASON_DISTURBED_CALL;
	if (choice->asked != ENGINE_AUTO || !is_for_shares || *choice->refusal.text)
		return;
	choice->refused_for_cost = true;
	error_set(
		&choice->refusal,
		"perf events would slow a target that switches threads so often; %sinsist with --engine perf",
		has_priority || !geteuid() ? "" : "run as root, or ");
}

void engine_choice_count(struct engine_choice *choice, bool placed)
{
	enum { REMEMBERED = 200, LEAST_UNPLACED = 4, TOLERATED_PART = 20 };
	*(placed ? &choice->placed : &choice->unplaced) += 1;
	if (choice->unplaced >= LEAST_UNPLACED && choice->unplaced > choice->placed / TOLERATED_PART)
		engine_choice_give_reason(choice, REASON_UNPLACED);
	if (choice->placed + choice->unplaced >= REMEMBERED) {
		choice->placed /= 2;
		choice->unplaced /= 2;
	}
}

bool engine_choice_heeds_light_load(const struct engine_choice *choice)
{
	return choice->asked == ENGINE_AUTO && !choice->reason && choice->light_load != LIGHT_LOAD_RULED_OUT;
}

bool engine_choice_wants_perf(const struct engine_choice *choice)
{
	bool has_reason = choice->reason || choice->light_load == LIGHT_LOAD_NOW;
	return !*choice->refusal.text &&
	       (choice->asked == ENGINE_PERF || (choice->asked == ENGINE_AUTO && has_reason));
}

static const char *reason_text(const struct engine_choice *choice)
{
	static const char *const light_loads[] = {
		[LIGHT_LOAD_NEVER] = "nothing called for perf events",
		[LIGHT_LOAD_NOW] = "stops understate the waits of a lightly loaded target",
		[LIGHT_LOAD_ENDED] = "the load grew",
		[LIGHT_LOAD_RULED_OUT] = "perf events are refused here, or would see less or cost more",
	};
	static const char *const reasons[] = {
		[REASON_KERNEL_FRAMES] = "stops cannot show kernel frames",
		[REASON_NO_PRIORITY] = "stops would miss short bursts without a real-time priority",
		[REASON_UNPLACED] = "threads moved on before a stop could reach them",
		[REASON_SHORT_LIVES] = "stops overstate the system calls of short-lived threads",
		[REASON_OUTRANKED] = "the target's real-time threads keep the sampler waiting",
		[REASON_DISTURBED_CALL] = "the target makes calls that a stop can disturb",
	};
	if (!choice->reason && choice->short_lives_ended && choice->light_load == LIGHT_LOAD_NEVER)
		return "no more short-lived threads came";
	return choice->reason ? reasons[choice->reason] : light_loads[choice->light_load];
}

void engine_choice_describe(const struct engine_choice *choice, char *text, size_t size)
{
	const char *link = choice->asked != ENGINE_AUTO ? "as asked"
			   : choice->reason && !choice->uses_perf
				   ? "since perf events cannot be used, though "
				   : "since ";
	char rate[64] = "";
	if (choice->raised_rate_hz)
		snprintf(rate, sizeof rate, "; %" PRId64 " Hz, to reach threads that run little",
			 choice->raised_rate_hz);
	/* Until then system time went to stacks, and not to its own row. */
	char turn[64] = "";
	if (choice->user_only && choice->turned_ns >= SECOND / 10)
		snprintf(turn, sizeof turn, " after %.1f s of the capture",
			 (double)choice->turned_ns / SECOND);
	snprintf(text, size, "%s, %s%s%s%s%s%s%s",
		 choice->uses_perf || choice->asked == ENGINE_PERF ? "perf" : "ptrace", link,
		 choice->asked == ENGINE_AUTO ? reason_text(choice) : "", rate,
		 choice->user_only ? "; user time only" : "", turn,
		 choice->uses_perf && choice->stops_python
			 ? "; stops for Python, whose frames perf events miss"
			 : "",
		 choice->has_used_perf && !choice->uses_perf && choice->asked == ENGINE_AUTO
			 ? "; perf events took earlier samples"
			 : "");
}
