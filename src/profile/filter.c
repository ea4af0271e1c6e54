#include "profile/filter.h"

#include <ctype.h>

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

/* Otherwise `--ignore app` would drop "main (app)", but only when some other module has a main. */
static bool asks_for_place(const char *pattern)
{
	for (const char *colon = pattern; (colon = strchr(colon, ':')); colon++)
		if (isdigit((unsigned char)colon[1]))
			return true;
	return strchr(pattern, '/') || strstr(pattern, " (") || strstr(pattern, "\\(");
}

static bool match_function(const struct pattern *pattern, const struct named_function *function,
			   bool *matches, struct error *err)
{
	if (!pattern_match(pattern, function->plain, matches, err))
		return false;
	return *matches || function->name == function->plain || !pattern->text ||
	       !asks_for_place(pattern->text) || pattern_match(pattern, function->name, matches, err);
}

bool filter_is_empty(const struct filter *filter)
{
	return !filter->focus.text && !filter->ignore.text && !filter->thread.text && !filter->component &&
	       !filter->tid;
}

bool filter_apply(const struct filter *filter, const struct profile *profile,
		  const struct function_names *names, bool **kept, struct error *err)
{
	*kept = NULL;
	if (filter_is_empty(filter))
		return true;
	scoped_free uint8_t *functions = allocate(names->functions.count, 1);
	for (uint32_t id = 0; id < names->functions.count; id++) {
		const struct named_function *function = &names->functions.items[id];
		bool focused, ignored;
		if (!match_function(&filter->focus, function, &focused, err) ||
		    !match_function(&filter->ignore, function, &ignored, err))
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
			found |= functions[names->by_frame[stack.items[i]]];
		(*kept)[id] = label_sets_kept[sample->labels] && found == FOCUSED;
	}
	return true;
}
