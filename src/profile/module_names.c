#include "profile/module_names.h"

#include "base/text.h"
#include "profile/paths.h"

enum { RIVAL_LIMIT = 64 };

/* The mappings that share a file name. */
struct file_name {
	uint32_t first_path;
	bool has_several_paths;
	int depth;
};

struct rivals {
	uint32_t mappings[RIVAL_LIMIT], count;
};

static const char *path_of(const struct profile *profile, uint32_t mapping)
{
	return profile_text(profile, profile_mapping(profile, mapping)->path);
}

static void add_rival(const struct profile *profile, struct rivals *rivals, uint32_t id,
		      struct file_name *name)
{
	const struct profile_mapping *mapping = profile_mapping(profile, id);
	for (uint32_t i = 0; i < rivals->count; i++)
		if (profile_mapping(profile, rivals->mappings[i])->path == mapping->path)
			return;
	for (uint32_t i = 0; i < rivals->count; i++)
		if (!mapping->build_id ||
		    profile_mapping(profile, rivals->mappings[i])->build_id != mapping->build_id)
			name->depth =
				MAX(name->depth, path_telling_depth(path_of(profile, id),
								    path_of(profile, rivals->mappings[i])));
	if (rivals->count < RIVAL_LIMIT)
		rivals->mappings[rivals->count++] = id;
}

static void find_depths(const struct profile *profile, struct file_name *const *names)
{
	scoped_table by_process = TABLE_OF(struct rivals);
	for (uint32_t id = 0; id < profile_sample_count(profile); id++) {
		const struct sample *sample = profile_sample(profile, id);
		int64_t pid = profile_label_number(profile, sample->labels, LABEL_PID);
		bool in_base = *profile_label_text(profile, sample->labels, LABEL_BASE);
		struct id_list stack = profile_stack(profile, sample->stack);
		for (size_t i = 0; pid && i < stack.count; i++) {
			uint32_t mapping = profile_frame(profile, stack.items[i])->mapping;
			int64_t key[] = { pid, in_base, names[mapping]->first_path };
			if (names[mapping]->has_several_paths)
				add_rival(profile, table_put(&by_process, key, sizeof key, NULL), mapping,
					  names[mapping]);
		}
	}
}

const char **module_names_of(const struct profile *profile)
{
	uint32_t count = table_count(&profile->mappings);
	scoped_table file_names = TABLE_OF(struct file_name);
	scoped_free struct file_name **names = allocate(count, sizeof(struct file_name *));
	bool any_shared = false;
	for (uint32_t id = 0; id < count; id++) {
		const char *base = path_base(path_of(profile, id));
		uint32_t path = profile_mapping(profile, id)->path;
		bool added;
		names[id] = table_put(&file_names, base, strlen(base), &added);
		if (added)
			*names[id] = (struct file_name){ .first_path = path, .depth = 1 };
		if (names[id]->first_path != path)
			any_shared = names[id]->has_several_paths = true;
	}
	if (any_shared)
		find_depths(profile, names);
	const char **modules = allocate(count, sizeof *modules);
	for (uint32_t id = 0; id < count; id++) {
		const char *path = path_of(profile, id);
		bool is_code = !text_equal(path, MAPPING_PYTHON) && !text_equal(path, MAPPING_CYTHON) &&
			       !text_equal(path, MAPPING_TYPES) && !text_equal(path, MAPPING_MEMORY) &&
			       !text_equal(path, MAPPING_ALLOCATORS);
		modules[id] = is_code ? path_tail(path, names[id]->depth) : "";
	}
	return modules;
}
