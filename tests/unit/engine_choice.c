/* When `auto` turns to perf events. */
#include "unit.h"

#include "sampler/engine/choice.h"

TEST(the_targets_safety_overrides_an_earlier_reason_and_the_cost_of_perf_events)
{
	struct engine_choice choice = { .asked = ENGINE_AUTO };
	engine_choice_give_reason(&choice, REASON_NO_PRIORITY);
	engine_choice_note_cost(&choice, false);
	engine_choice_give_reason(&choice, REASON_UNPLACED);
	assert_int_equal(choice.reason, REASON_NO_PRIORITY);
	assert_false(engine_choice_wants_perf(&choice));

	engine_choice_give_reason(&choice, REASON_DISTURBED_CALL);
	engine_choice_note_cost(&choice, false);
	assert_int_equal(choice.reason, REASON_DISTURBED_CALL);
	assert_true(engine_choice_wants_perf(&choice));
}

TEST(the_kernels_refusal_of_perf_events_stays)
{
	struct engine_choice choice = { .asked = ENGINE_AUTO, .reason = REASON_UNPLACED };
	error_set(&choice.refusal, "refused");
	engine_choice_note_cost(&choice, true);
	engine_choice_give_reason(&choice, REASON_DISTURBED_CALL);
	assert_string_equal(choice.refusal.text, "refused");
}
