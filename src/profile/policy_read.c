#include "base/file.h"
#include "base/text.h"
#include "profile/policy.h"

#include <fcntl.h>
#include <jansson.h>

enum { POLICY_LIMIT_BYTES = 4 << 20, PATTERN_LIMIT_BYTES = 4096 };

void policy_deinit(struct policy *policy)
{
	vec_each (rule, &policy->rules) {
		free(rule->component);
		free(rule->allocator);
		for (int i = 0; i < CRITERIA; i++)
			pattern_deinit(&rule->patterns[i]);
	}
	vec_deinit(&policy->rules);
	table_deinit(&policy->components);
}

static bool compile(struct pattern *pattern, const char *text, struct error *err)
{
	if (strlen(text) > PATTERN_LIMIT_BYTES)
		return fail(err, "it is longer than the limit of %d bytes; split it over several rules",
			    PATTERN_LIMIT_BYTES);
	return pattern_add(pattern, text, PATTERN_POLICY, err);
}

static bool is_one_of(const char *word, const char *list)
{
	scoped_free char *spaced = text_format(" %s ", word);
	return *word && strstr(list, spaced);
}

static bool read_criteria(struct policy_rule *rule, json_t *object, struct error *err)
{
	static const char *const keys[CRITERIA] = { "stackfunction", "stacksourcefile", "mappedpathname",
						    "mappedpermission", "typeinfo" };
	const char *key;
	json_t *value;
	/* A misspelt key would make the rule match everything. */
	json_object_foreach(object, key, value)
	{
		bool is_pattern = is_one_of(key, " stackfunction stacktrace stacksourcefile mappedpathname "
						 "mappedpermission typeinfo ");
		if (!is_pattern && key[0] != '_' &&
		    !is_one_of(key, " name allocator sharedwith hidden comment description "))
			return fail(err,
				    "\"%s\" is not a key of a rule; use stackfunction, stacksourcefile, "
				    "mappedpathname, mappedpermission or typeinfo",
				    key);
		if (is_pattern && !json_is_string(value) && !json_is_null(value))
			return fail(err, "\"%s\" is not a string; give one regular expression", key);
	}
	for (int i = 0; i < CRITERIA; i++) {
		key = i == BY_FUNCTIONS && !json_string_length(json_object_get(object, keys[i]))
			      ? "stacktrace"
			      : keys[i];
		const char *text = json_string_value(json_object_get(object, key));
		if (text && *text && !compile(&rule->patterns[i], text, err)) {
			error_prefix(err, key);
			return false;
		}
	}
	return true;
}

static bool read_rule(struct policy *policy, json_t *object, struct error *err)
{
	const char *name = json_string_value(json_object_get(object, "name")),
		   *allocator = json_string_value(json_object_get(object, "allocator"));
	if (!name || !*name || !allocator)
		return fail(err, "it has no \"%s\"; a rule is an object with a name and an allocator",
			    name && *name ? "allocator" : "name");
	/* These two stand for columns that dmprof computes. */
	if (is_one_of(allocator, " optional default "))
		return true;
	if (!is_one_of(allocator, " malloc mmap unhooked "))
		return fail(err, "\"%s\" is not an allocator; give malloc, mmap or unhooked", allocator);
	if (table_find(&policy->components, name, strlen(name)) == NO_ID)
		return fail(err, "its name is not among the \"components\"; add it there");
	vec_push(&policy->rules,
		 (struct policy_rule){ .component = text_copy(name), .allocator = text_copy(allocator) });
	return read_criteria(&vec_last(&policy->rules), object, err);
}

static bool read_policy(struct policy *policy, json_t *root, struct error *err)
{
	json_t *components = json_object_get(root, "components"), *rules = json_object_get(root, "rules");
	if (!json_is_array(components) || !json_is_array(rules))
		return fail(
			err,
			"it has no \"%s\" list; a policy is an object with a version, components and rules",
			json_is_array(components) ? "rules" : "components");
	for (size_t i = 0; i < json_array_size(components); i++) {
		const char *name = json_string_value(json_array_get(components, i));
		if (!name)
			return fail(err, "component %zu is not a string; list the components' names", i + 1);
		table_intern(&policy->components, name, strlen(name));
	}
	for (size_t i = 0; i < json_array_size(rules); i++) {
		if (read_rule(policy, json_array_get(rules, i), err))
			continue;
		const char *name = json_string_value(json_object_get(json_array_get(rules, i), "name"));
		scoped_free char *rule =
			name ? text_format("rule %zu (\"%s\")", i + 1, name) : text_format("rule %zu", i + 1);
		error_prefix(err, rule);
		return false;
	}
	return true;
}

static bool parse(struct policy *policy, const char *path, struct error *err)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	scoped_free char *text = file_read_text(AT_FDCWD, path, POLICY_LIMIT_BYTES);
	if (!text)
		return errno == EFBIG
			       ? fail(err, "it is larger than the limit of %d MiB; check that it is a policy",
				      POLICY_LIMIT_BYTES >> 20)
			       : fail(err, "cannot read it: %s; check its name and permissions",
				      strerror(errno));
	json_error_t fault;
	json_auto_t *root =
		json_loads(text + (text_starts(text, byte_order_mark) ? strlen(byte_order_mark) : 0),
			   JSON_REJECT_DUPLICATES, &fault);
	return root ? read_policy(policy, root, err)
		    : fail(err, "line %d, column %d: %s; a policy is plain JSON, saved as UTF-8", fault.line,
			   fault.column, fault.text);
}

bool policy_read(struct policy *policy, const char *path, struct error *err)
{
	if (parse(policy, path, err))
		return true;
	error_prefix(err, path);
	return false;
}
