#include "profile/wait_leaf.h"

#include "base/text.h"

char *wait_leaf_text(const struct profile *profile, uint32_t labels, bool with_object)
{
	const char *state = profile_label_text(profile, labels, LABEL_STATE),
		   *call = profile_label_text(profile, labels, LABEL_WAIT),
		   *object = with_object ? profile_label_text(profile, labels, LABEL_WAITS_FOR) : "";
	if (!*state || text_equal(state, STATE_TEXT_RUNNING))
		return NULL;
	if (text_equal(profile_label_text(profile, labels, LABEL_GIL), GIL_TEXT_WANTED))
		return text_copy("[waiting for the GIL]");
	if (!*call || text_equal(state, STATE_TEXT_STOPPED))
		return text_format("[%s]", state);
	return text_format("[waiting in %s%s%s]", call, *object ? " on " : "", object);
}
