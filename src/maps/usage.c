#include "maps/usage.h"

#include "base/text.h"

#include <inttypes.h>

static const char *kind_of(const struct usage *usage)
{
	const char *path = usage->mapping.path;
	if (usage->is_stack || text_starts(path, "[stack"))
		return "stacks";
	if (text_equal(path, "[heap]"))
		return "heap";
	if (!*path || text_starts(path, "[anon:"))
		return "anonymous";
	if (text_starts(path, "/dev/zero") || text_starts(path, "/SYSV") || text_starts(path, "[anon_shmem:"))
		return "shared memory";
	return path[0] == '[' ? "kernel" : path;
}

void usages_deinit(struct usages *usages)
{
	vec_deinit(&usages->all);
	free(usages->text);
}

bool usage_is_anonymous(const struct usage *usage)
{
	return text_equal(kind_of(usage), "anonymous") || text_equal(kind_of(usage), "heap");
}

bool usage_is_shared(const struct usage *usage)
{
	const struct mapping *mapping = &usage->mapping;
	return mapping->permissions[3] == 's' &&
	       (text_equal(kind_of(usage), "shared memory") || text_starts(mapping->path, "/dev/shm/") ||
		text_starts(mapping->path, "/memfd:"));
}

uint32_t usage_labels(const struct mapping *mapping, uint32_t process_labels, struct profile *profile)
{
	size_t count;
	const struct label *inherited = profile_labels(profile, process_labels, &count);
	scoped_free struct label *labels =
		memcpy(allocate(count + 3, sizeof *labels), inherited, count * sizeof *labels);
	labels[count++] = profile_text_label(profile, LABEL_ALLOCATOR, "unhooked");
	labels[count++] = profile_text_label(profile, LABEL_PERMISSIONS, mapping->permissions);
	if (*mapping->path)
		labels[count++] = profile_text_label(profile, LABEL_MAPPED_PATH, mapping->path);
	return profile_add_labels(profile, labels, count);
}

void usage_add_to_profile(const struct usage *usage, uint32_t process_labels, struct profile *profile)
{
	const struct mapping *mapping = &usage->mapping;
	if (memcmp(usage->values, (int64_t[USAGE_VALUE_LIMIT]){ 0 }, sizeof usage->values) == 0)
		return;
	/* Named by its start alone, so that one that grows is still itself in a comparison. */
	scoped_free char *name = text_format("%" PRIx64 " %s %s", mapping->start, mapping->permissions,
					     *mapping->path    ? mapping->path
					     : usage->is_stack ? "thread stack"
							       : "anonymous");
	uint32_t frames[] = { profile_add_item(profile, MAPPING_MEMORY, kind_of(usage), 0),
			      profile_add_item(profile, MAPPING_MEMORY, name, 0) };
	profile_add_sample(profile,
			   (struct sample){ profile_add_stack(profile, frames, COUNT_OF(frames)),
					    usage_labels(mapping, process_labels, profile) },
			   usage->values);
}
