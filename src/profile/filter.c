#include "profile/filter.h"

#include "base/text.h"
#include "profile/wait_leaf.h"

#include <ctype.h>

enum { FOCUSED = 1, IGNORED = 2 };

void filter_deinit(struct filter *filter)
{
	pattern_deinit(&filter->focus);
	pattern_deinit(&filter->ignore);
	pattern_deinit(&filter->thread);
	pattern_deinit(&filter->hide);
	pattern_deinit(&filter->show);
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

/* As a pattern, "[waiting in read]" would be a set of letters, one of which nearly every name has. */
static bool is_pasted_leaf(const struct pattern *pattern)
{
	return pattern->text && (text_starts(pattern->text, "[waiting ") ||
				 text_equal(pattern->text, "[" STATE_TEXT_STOPPED "]") ||
				 text_equal(pattern->text, "[" STATE_TEXT_SLEEPING "]") ||
				 text_equal(pattern->text, "[" STATE_TEXT_UNINTERRUPTIBLE "]"));
}

static bool speaks_of_waiting(const struct pattern *pattern)
{
	const char *word = pattern->text ? strstr(pattern->text, "waiting") : NULL;
	return word &&
	       (strspn(word + strlen("waiting"), " .\\") || (word > pattern->text && word[-1] == '['));
}

static bool match_function(const struct pattern *pattern, const struct named_function *function,
			   bool *matches, struct error *err)
{
	*matches = false;
	if (is_pasted_leaf(pattern))
		return true;
	if (!pattern_match(pattern, function->plain, matches, err))
		return false;
	return *matches || function->name == function->plain || !pattern->text ||
	       !asks_for_place(pattern->text) || pattern_match(pattern, function->name, matches, err);
}

/*
 * Only a pattern that speaks of waiting is tried on the leaf. Any other keeps the meaning that it has for
 * functions:
 * `--ignore read` must not drop a thread for its "[waiting in read]", or for a path.
 */
static bool match_leaf(const struct pattern *pattern, const struct profile *profile, uint32_t labels,
		       bool *matches, struct error *err)
{
	*matches = false;
	if (!is_pasted_leaf(pattern) && !speaks_of_waiting(pattern))
		return true;
	for (int with_object = 0; with_object < 2 && !*matches; with_object++) {
		scoped_free char *leaf = wait_leaf_text(profile, labels, with_object);
		if (leaf && is_pasted_leaf(pattern))
			*matches = pattern_lists(pattern, leaf);
		else if (leaf && !pattern_match(pattern, leaf, matches, err))
			return false;
	}
	return true;
}

static bool keeps_every_sample(const struct filter *filter)
{
	return !filter->focus.text && !filter->ignore.text && !filter->thread.text && !filter->component &&
	       !filter->tid;
}

bool filter_is_empty(const struct filter *filter)
{
	return keeps_every_sample(filter) && !filter->hide.text && !filter->show.text;
}

/* A module's directory is left out: `--show shop` must not keep all that is installed under /srv/shop. */
static bool match_frame(const struct pattern *pattern, const struct named_function *function, bool *matches,
			struct error *err)
{
	scoped_free char *bare = text_copy(function->plain);
	if (function->is_python)
		bare[python_bare_length(bare, function->file)] = 0;
	const char *const texts[] = { function->is_python ? bare : "", function->file, function->module };
	if (!match_function(pattern, function, matches, err))
		return false;
	for (size_t i = 0; i < COUNT_OF(texts) && !*matches && !is_pasted_leaf(pattern); i++)
		if (*texts[i] && !pattern_match(pattern, texts[i], matches, err))
			return false;
	return true;
}

bool filter_hide(const struct filter *filter, const struct profile *profile,
		 const struct function_names *names, bool **hidden, struct error *err)
{
	*hidden = NULL;
	if (!filter->hide.text && !filter->show.text)
		return true;
	scoped_free uint8_t *functions = allocate(names->functions.count, 1);
	for (uint32_t id = 0; id < names->functions.count; id++) {
		bool shown = true, hides;
		if (!match_frame(&filter->hide, &names->functions.items[id], &hides, err) ||
		    (filter->show.text &&
		     !match_frame(&filter->show, &names->functions.items[id], &shown, err)))
			return false;
		functions[id] = (shown ? FOCUSED : 0) | (hides ? IGNORED : 0);
	}
	*hidden = allocate(table_count(&profile->frames), sizeof **hidden);
	for (uint32_t id = 0; id < table_count(&profile->frames); id++) {
		const char *name = profile_frame_name(profile, id);
		int found = functions[names->by_frame[id]] | (frame_is_marker(profile, id) ? FOCUSED : 0);
		/* Without these a stack with a gap would look whole. */
		(*hidden)[id] = found != FOCUSED && !text_equal(name, FRAME_TRUNCATED) &&
				!text_equal(name, FRAME_OMITTED);
	}
	return true;
}

char *filter_hiding_text(const struct filter *filter)
{
	const char *hide = filter->hide.text, *show = filter->show.text;
	scoped_free char *options =
		hide && show ? text_format("--show '%s' --hide '%s'", show, hide)
			     : text_format("--%s '%s'", hide ? "hide" : "show", hide ? hide : show);
	scoped_free char *text =
		text_format("frames are hidden by %s; what was theirs counts as their callers' own", options);
	return text_clean(text, strlen(text));
}

bool filter_apply(const struct filter *filter, const struct profile *profile,
		  const struct function_names *names, bool **kept, struct error *err)
{
	*kept = NULL;
	if (keeps_every_sample(filter))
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
	scoped_free uint8_t *leaves = allocate(table_count(&profile->label_sets), 1);
	for (uint32_t id = 0; id < table_count(&profile->label_sets); id++) {
		bool thread_kept = true, focused, ignored;
		if (!match_leaf(&filter->focus, profile, id, &focused, err) ||
		    !match_leaf(&filter->ignore, profile, id, &ignored, err))
			return false;
		leaves[id] = (focused ? FOCUSED : 0) | (ignored ? IGNORED : 0);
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
		int found = (filter->focus.text ? 0 : FOCUSED) | leaves[sample->labels];
		for (size_t i = 0; i < stack.count; i++)
			found |= functions[names->by_frame[stack.items[i]]];
		(*kept)[id] = label_sets_kept[sample->labels] && found == FOCUSED;
	}
	return true;
}
