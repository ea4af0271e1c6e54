#include "profile/moves.h"

#include "base/text.h"
#include "profile/moved_files.h"

/* What two profiles show of one source file. */
struct source_file {
	uint32_t last_unmoved_line;
	int moved_names;
};

/* The functions of one name in one file: lambdas, overloads, or mostly just one. */
struct group {
	word_vec to, from; /* their first lines */
	struct source_file *file;
	bool anonymous, moved;
};

static struct group *group_of(struct table *groups, struct table *files, const char *name, const char *file)
{
	scoped_free char *key = text_format("%s\n%s", name, file);
	struct group *group = table_put(groups, key, strlen(key), NULL);
	group->file = table_put(files, file, strlen(file), NULL);
	/* Python's <lambda>, <genexpr> and so on, and Rust's closures. */
	group->anonymous = strstr(name, "> (") || strstr(name, "{closure");
	return group;
}

/* By function of `from`: `to` has the very build that it is in, so it cannot have moved. */
static bool *find_unchanged(const struct profile *to, const struct profile *from)
{
	scoped_table builds = { 0 };
	for (uint32_t id = 0; id < table_count(&to->mappings); id++) {
		const char *build = profile_text(to, profile_mapping(to, id)->build_id);
		if (*build)
			table_intern(&builds, build, strlen(build));
	}
	bool *unchanged = allocate(table_count(&from->functions), sizeof *unchanged);
	for (uint32_t id = 0; id < table_count(&from->frames); id++) {
		const struct frame *frame = profile_frame(from, id);
		const char *build = profile_text(from, profile_mapping(from, frame->mapping)->build_id);
		unchanged[frame->function] |= table_find(&builds, build, strlen(build)) != NO_ID;
	}
	return unchanged;
}

static void sort_uniquely(word_vec *lines)
{
	vec_sort(lines, compare_leading_words);
	size_t kept = 0;
	vec_each (line, lines)
		if (!kept || *line != lines->items[kept - 1])
			lines->items[kept++] = *line;
	lines->count = kept;
}

static void compare_lines(struct group *group)
{
	sort_uniquely(&group->to);
	sort_uniquely(&group->from);
	if (!group->to.count || group->to.count != group->from.count)
		return;
	for (size_t i = 0; i < group->to.count; i++)
		group->moved |= group->to.items[i] != group->from.items[i];
	if (!group->moved)
		group->file->last_unmoved_line =
			MAX(group->file->last_unmoved_line, (uint32_t)vec_last(&group->to));
	group->file->moved_names += group->moved && !group->anonymous;
}

/* Or else the two profiles have caught different functions of one name. An edit moves all that follows it. */
static bool is_edited(const struct group *group)
{
	if (group->file->moved_names > !group->anonymous)
		return true;
	return group->file->last_unmoved_line < MAX(vec_last(&group->to), vec_last(&group->from)) &&
	       (!group->anonymous || group->to.count > 1);
}

static void follow_lines(const struct profile *to, const struct profile *from, struct source_place *places)
{
	scoped_table groups = TABLE_OF(struct group);
	scoped_table files = TABLE_OF(struct source_file);
	for (uint32_t id = 0; id < table_count(&to->functions); id++) {
		const struct function *function = profile_function(to, id);
		if (!function->file)
			continue;
		struct group *group = group_of(&groups, &files, profile_text(to, function->name),
					       profile_text(to, function->file));
		vec_push(&group->to, function->start_line);
	}
	scoped_free struct group **by_function =
		allocate(table_count(&from->functions), sizeof(struct group *));
	for (uint32_t id = 0; id < table_count(&from->functions); id++) {
		if (!*places[id].file)
			continue;
		by_function[id] =
			group_of(&groups, &files, profile_text(from, profile_function(from, id)->name),
				 places[id].file);
		vec_push(&by_function[id]->from, places[id].start_line);
	}
	for (uint32_t id = 0; id < table_count(&groups); id++)
		compare_lines(table_value(&groups, id));
	for (uint32_t id = 0; id < table_count(&from->functions); id++) {
		const struct group *group = by_function[id];
		if (!group || !group->moved || !is_edited(group))
			continue;
		size_t rank = count_at_most(group->from.items, group->from.count, sizeof(uint64_t),
					    places[id].start_line);
		places[id].start_line = (uint32_t)group->to.items[rank - 1];
	}
	for (uint32_t id = 0; id < table_count(&groups); id++) {
		struct group *group = table_value(&groups, id);
		vec_deinit(&group->to);
		vec_deinit(&group->from);
	}
}

static struct source_place place_of(const struct profile *profile, uint32_t id)
{
	const struct function *function = profile_function(profile, id);
	return (struct source_place){ profile_text(profile, function->file), function->start_line };
}

struct source_place *moves_find(const struct profile *to, const struct profile *from)
{
	uint32_t count = table_count(&from->functions);
	struct source_place *places = allocate(count, sizeof *places);
	for (uint32_t id = 0; id < count; id++)
		places[id] = place_of(from, id);
	if (!table_count(&to->functions))
		return places;
	scoped_free const char **files = moved_files_find(to, from);
	for (uint32_t id = 0; id < count; id++)
		places[id].file = files[id];
	follow_lines(to, from, places);
	scoped_free bool *unchanged = find_unchanged(to, from);
	for (uint32_t id = 0; id < count; id++)
		if (unchanged[id])
			places[id] = place_of(from, id);
	return places;
}
