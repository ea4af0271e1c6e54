#include "profile/filter.h"

enum { FOCUSED = 1, IGNORED = 2 };

void filter_deinit(struct filter *filter)
{
	pattern_deinit(&filter->focus);
	pattern_deinit(&filter->ignore);
	pattern_deinit(&filter->thread);
}

/* By its name, or by its whole id. */
static bool match_thread(const struct pattern *pattern, const struct profile *profile, uint32_t labels,
			 bool *matches, struct error *err)
{
	int64_t id = profile_label_number(profile, labels, LABEL_TID);
	*matches = id && pattern_lists(pattern, quantity_text(id, UNIT_COUNT).text);
	return *matches ||
	       pattern_match(pattern, profile_label_text(profile, labels, LABEL_THREAD), matches, err);
}

bool filter_is_empty(const struct filter *filter)
{
	return !filter->focus.text && !filter->ignore.text && !filter->thread.text && !filter->component &&
	       !filter->tid;
}

bool filter_apply(const struct filter *filter, const struct profile *profile, bool **kept, struct error *err)
{
	*kept = NULL;
	if (filter_is_empty(filter))
		return true;
	scoped_free uint8_t *functions = allocate(table_count(&profile->functions), 1);
	for (uint32_t id = 0; id < table_count(&profile->functions); id++) {
		const char *name = profile_text(profile, profile_function(profile, id)->name);
		bool focused, ignored;
		if (!pattern_match(&filter->focus, name, &focused, err) ||
		    !pattern_match(&filter->ignore, name, &ignored, err))
			return false;
		functions[id] = (focused ? FOCUSED : 0) | (ignored ? IGNORED : 0);
	}
	scoped_free bool *label_sets_kept =
		allocate(table_count(&profile->label_sets), sizeof *label_sets_kept);
	for (uint32_t id = 0; id < table_count(&profile->label_sets); id++) {
		bool thread_kept = true;
		if (filter->thread.text && !match_thread(&filter->thread, profile, id, &thread_kept, err))
			return false;
		label_sets_kept[id] =
			thread_kept &&
			(!filter->tid || filter->tid == profile_label_number(profile, id, LABEL_TID)) &&
			(!filter->component ||
			 strcmp(filter->component, profile_label_text(profile, id, LABEL_COMPONENT)) == 0);
	}

	*kept = allocate(profile_sample_count(profile), sizeof **kept);
	for (uint32_t id = 0; id < profile_sample_count(profile); id++) {
		const struct sample *sample = profile_sample(profile, id);
		struct id_list stack = profile_stack(profile, sample->stack);
		int found = filter->focus.text ? 0 : FOCUSED;
		for (size_t i = 0; i < stack.count; i++)
			found |= functions[profile_frame(profile, stack.items[i])->function];
		(*kept)[id] = label_sets_kept[sample->labels] && found == FOCUSED;
	}
	return true;
}
