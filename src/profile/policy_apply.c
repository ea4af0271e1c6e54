#include "base/text.h"
#include "profile/policy.h"

#include <stdio.h>

/* What the rules are matched against. dmprof's names have no template arguments, so both forms are tried. */
struct subject {
	char *functions, *plain_functions, *files;
};

static void subject_deinit(struct subject *subject)
{
	free(subject->functions);
	free(subject->plain_functions);
	free(subject->files);
}

/* Innermost first, with a space between. */
static struct subject subject_of(const struct profile *profile, struct id_list stack)
{
	struct subject subject = { 0 };
	size_t sizes[3];
	FILE *outs[] = { open_memstream(&subject.functions, &sizes[0]),
			 open_memstream(&subject.plain_functions, &sizes[1]),
			 open_memstream(&subject.files, &sizes[2]) };
	for (size_t i = stack.count; i--;) {
		const struct function *function =
			profile_function(profile, profile_frame(profile, stack.items[i])->function);
		scoped_free char *plain =
			text_without_template_arguments(profile_text(profile, function->name));
		for (char *empty; (empty = strstr(plain, "<>"));)
			memmove(empty, empty + 2, strlen(empty + 2) + 1);
		const char *texts[] = { profile_text(profile, function->name), plain,
					profile_text(profile, function->file) };
		for (size_t which = 0; which < COUNT_OF(outs); which++)
			fprintf(outs[which], "%s%s", texts[which], i ? " " : "");
	}
	for (size_t which = 0; which < COUNT_OF(outs); which++)
		fclose(outs[which]);
	return subject;
}

/* Clears *passes unless the pattern is absent, or matches one of the two forms of the text. */
static bool require(const struct pattern *pattern, const char *text, const char *other_form, bool *passes,
		    struct error *err)
{
	return !*passes || !pattern->text ||
	       (pattern_match(pattern, text, passes, err) &&
		(*passes || !other_form || pattern_match(pattern, other_form, passes, err)));
}

/* A census has it as the last frame. An unknown one goes by dmprof's name for that. */
static const char *type_of(const struct profile *profile, const struct sample *sample)
{
	const char *label = profile_label_text(profile, sample->labels, LABEL_TYPE);
	struct id_list stack = profile_stack(profile, sample->stack);
	if (*label || !stack.count)
		return *label ? label : "no typeinfo";
	uint32_t leaf = stack.items[stack.count - 1];
	const struct profile_mapping *mapping =
		profile_mapping(profile, profile_frame(profile, leaf)->mapping);
	return text_equal(profile_text(profile, mapping->path), MAPPING_TYPES)
		       ? profile_frame_name(profile, leaf)
		       : "no typeinfo";
}

/* NULL on failure. */
static const char *classify(const struct policy *policy, const struct profile *profile,
			    const struct sample *sample, struct error *err)
{
	const char *allocator = profile_label_text(profile, sample->labels, LABEL_ALLOCATOR),
		   *path = profile_label_text(profile, sample->labels, LABEL_MAPPED_PATH),
		   *permissions = profile_label_text(profile, sample->labels, LABEL_PERMISSIONS);
	bool is_block = !*allocator || text_equal(allocator, "malloc"),
	     has_stack = !text_equal(allocator, "unhooked");
	scoped(subject_deinit) struct subject subject =
		subject_of(profile, profile_stack(profile, sample->stack));
	const char *with_templates =
		text_equal(subject.functions, subject.plain_functions) ? NULL : subject.functions;
	vec_each (rule, &policy->rules) {
		const struct pattern *patterns = rule->patterns;
		bool passes = text_equal(rule->allocator, is_block ? "malloc" : allocator);
		if (!is_block && (!require(&patterns[BY_MAPPED_PATH], path, NULL, &passes, err) ||
				  !require(&patterns[BY_PERMISSIONS], permissions, NULL, &passes, err)))
			return NULL;
		if (has_stack && (!require(&patterns[BY_FUNCTIONS], subject.plain_functions, with_templates,
					   &passes, err) ||
				  !require(&patterns[BY_FILES], subject.files, NULL, &passes, err)))
			return NULL;
		if (!require(&patterns[BY_TYPE], type_of(profile, sample), NULL, &passes, err))
			return NULL;
		if (passes)
			return rule->component;
	}
	return COMPONENT_OTHER;
}

bool policy_apply(const struct policy *policy, struct profile *profile, struct error *err)
{
	scoped_free const char **components = allocate(profile_sample_count(profile), sizeof *components);
	for (uint32_t id = 0; id < profile_sample_count(profile); id++) {
		components[id] = classify(policy, profile, profile_sample(profile, id), err);
		if (!components[id])
			return false;
	}
	scoped_table old = profile->samples;
	profile->samples = (struct table){ .value_size = old.value_size };
	scoped_vec VEC(struct label) labels = { 0 };
	for (uint32_t id = 0; id < table_count(&old); id++) {
		const struct sample *sample = table_key(&old, id);
		struct label component = profile_text_label(profile, LABEL_COMPONENT, components[id]);
		size_t count;
		const struct label *had = profile_labels(profile, sample->labels, &count);
		labels.count = 0;
		vec_push(&labels, component);
		for (size_t i = 0; i < count; i++)
			if (had[i].key != component.key)
				vec_push(&labels, had[i]);
		profile_add_sample(profile,
				   (struct sample){ sample->stack,
						    profile_add_labels(profile, labels.items, labels.count) },
				   table_value(&old, id));
	}
	return true;
}
