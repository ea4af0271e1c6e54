#include "profile/moved_files.h"

#include "base/text.h"
#include "profile/paths.h"

/* A function of `from` and the one of `to` that has its name and the most of its path. */
struct match {
	uint32_t function;
	const char *old, *new;
	int depth;              /* components in common, from the end */
	size_t old_root_length; /* what comes before them */
	struct claim *claim;
};

/* On a function of `to`. */
struct claim {
	int depth;
	const char *sole; /* the file of the one best match; NULL if there are several */
};

struct search {
	const struct profile *to, *from;
	struct table paths;          /* normalized, so that equal ones have one address */
	struct table in_to, in_from; /* names and paths; in `to` -> the file as it is spelled there */
	struct table endings;        /* of what only `to` has: a name and an ending -> its file */
	struct table to_files;
	struct table from_directories; /* -> how many functions there are in files that `to` has too */
	struct table parents;          /* -> the same, summed over the directories right inside */
	struct table claims;
	struct table roots; /* of the old paths that have moved -> the deepest match */
	VEC(struct match) matches;
};

static void search_deinit(struct search *search)
{
	struct table *tables[] = { &search->paths,   &search->in_to,    &search->in_from,
				   &search->endings, &search->to_files, &search->from_directories,
				   &search->parents, &search->claims,   &search->roots };
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		table_deinit(tables[i]);
	vec_deinit(&search->matches);
}

static const char *name_of(const struct profile *profile, uint32_t function)
{
	return profile_text(profile, profile_function(profile, function)->name);
}

static const char *file_of(const struct profile *profile, uint32_t function)
{
	return profile_text(profile, profile_function(profile, function)->file);
}

static const char *path_of(struct search *search, const struct profile *profile, uint32_t function)
{
	scoped_free char *path = path_normalized(file_of(profile, function));
	return table_key(&search->paths, table_intern(&search->paths, path, strlen(path)));
}

static void *put(struct table *table, const char *name, const char *path)
{
	scoped_free char *key = text_format("%s\n%s", name, path);
	return table_put(table, key, strlen(key), NULL);
}

static void *find(const struct table *table, const char *name, const char *path)
{
	scoped_free char *key = text_format("%s\n%s", name, path);
	uint32_t id = table_find(table, key, strlen(key));
	return id == NO_ID ? NULL : table_value(table, id);
}

/* -1 if the directory is not there. */
static int number_at(const struct table *table, const char *path, size_t length)
{
	uint32_t id = table_find(table, path, length);
	return id == NO_ID ? -1 : *(int *)table_value(table, id);
}

static void index_profiles(struct search *search)
{
	const struct profile *to = search->to, *from = search->from;
	for (uint32_t id = 0; id < table_count(&to->functions); id++) {
		const char *file = path_of(search, to, id);
		*(const char **)put(&search->in_to, name_of(to, id), file) = file_of(to, id);
		put(&search->to_files, "", file);
	}
	for (uint32_t id = 0; id < table_count(&from->functions); id++) {
		const char *file = path_of(search, from, id);
		if (!*file)
			continue;
		put(&search->in_from, name_of(from, id), file);
		size_t directory = path_directory_length(file, strlen(file));
		bool shared = find(&search->to_files, "", file);
		*(int *)table_put(&search->from_directories, file, directory, NULL) += shared;
		if (directory > 1)
			*(int *)table_put(&search->parents, file, path_directory_length(file, directory),
					  NULL) += shared;
	}
	for (uint32_t id = 0; id < table_count(&to->functions); id++) {
		const char *file = path_of(search, to, id);
		if (!*file || find(&search->in_from, name_of(to, id), file))
			continue;
		for (int depth = 1; depth < PATH_DEPTH_LIMIT; depth++) {
			*(const char **)put(&search->endings, name_of(to, id), path_tail(file, depth)) = file;
			if (path_tail(file, depth) == file)
				break;
		}
	}
}

/*
 * shop/orders/views.py has not moved to shop/users/views.py if one profile has files in both directories, or
 * if both have a file close by, such as shop/main.py or shop/site/urls.py.
 */
static bool are_neighbours(const struct search *search, const struct match *match)
{
	const char *old = match->old, *new = match->new;
	if (number_at(&search->from_directories, new, path_directory_length(new, strlen(new))) >= 0)
		return true;
	size_t parent = path_directory_length(old, match->old_root_length),
	       new_root_length = (size_t)(path_tail(new, match->depth) - new);
	if (parent != path_directory_length(new, new_root_length) || memcmp(old, new, parent) != 0)
		return false;
	/* Not the old root's own files: an earlier merge leaves there those that had no match. */
	return MAX(number_at(&search->from_directories, old, parent), 0) +
		       MAX(number_at(&search->parents, old, parent), 0) >
	       MAX(number_at(&search->from_directories, old, match->old_root_length), 0);
}

static void add_match(struct search *search, uint32_t function)
{
	const char *name = name_of(search->from, function);
	struct match match = { function, .old = path_of(search, search->from, function) };
	if (!*match.old || find(&search->in_to, name, match.old))
		return;
	for (const char *ending = NULL; ending != match.old && match.depth < PATH_DEPTH_LIMIT;
	     match.depth++) {
		ending = path_tail(match.old, match.depth + 1);
		const char **file = find(&search->endings, name, ending);
		if (!file)
			break;
		match.new = *file;
		match.old_root_length = (size_t)(ending - match.old);
	}
	if (!match.new || are_neighbours(search, &match))
		return;
	match.claim = put(&search->claims, name, match.new);
	if (match.depth > match.claim->depth)
		*match.claim = (struct claim){ match.depth, match.old };
	else if (match.depth == match.claim->depth && match.claim->sole != match.old)
		match.claim->sole = NULL;
	int *deepest = table_put(&search->roots, match.old, match.old_root_length, NULL);
	*deepest = MAX(*deepest, match.depth);
	vec_push(&search->matches, match);
}

/* In a tree that has moved as a whole, a mere file name does not show that a directory has moved as well. */
static bool is_chance(const struct search *search, const struct match *match)
{
	size_t length = match->old_root_length;
	if (number_at(&search->roots, match->old, length) > 1)
		return false;
	for (int i = 0; i < PATH_DEPTH_LIMIT && (length = path_directory_length(match->old, length)) > 1; i++)
		if (number_at(&search->roots, match->old, length) > 0)
			return true;
	return false;
}

static const char *spelling_in_to(const struct search *search, uint32_t function, const char *path)
{
	const char **file = find(&search->in_to, name_of(search->from, function), path);
	return file ? *file : file_of(search->from, function);
}

/* As the intervals of one capture do. */
static bool share_a_process(const struct profile *to, const struct profile *from)
{
	if (!text_equal(profile_text(to, to->command), profile_text(from, from->command)))
		return false;
	scoped_table pids = { 0 };
	for (uint32_t labels = 0; labels < table_count(&to->label_sets); labels++)
		table_intern(&pids, &(int64_t){ profile_label_number(to, labels, LABEL_PID) },
			     sizeof(int64_t));
	for (uint32_t labels = 0; labels < table_count(&from->label_sets); labels++) {
		int64_t pid = profile_label_number(from, labels, LABEL_PID);
		/* Every run in a container is process 1. */
		if (pid > 1 && table_find(&pids, &pid, sizeof pid) != NO_ID)
			return true;
	}
	return false;
}

const char **moved_files_find(const struct profile *to, const struct profile *from)
{
	scoped(search_deinit) struct search search = {
		.to = to,
		.from = from,
		.in_to = TABLE_OF(const char *),
		.endings = TABLE_OF(const char *),
		.from_directories = TABLE_OF(int),
		.parents = TABLE_OF(int),
		.claims = TABLE_OF(struct claim),
		.roots = TABLE_OF(int),
	};
	index_profiles(&search);
	bool may_have_moved = !share_a_process(to, from);
	const char **files = allocate(table_count(&from->functions), sizeof *files);
	for (uint32_t id = 0; id < table_count(&from->functions); id++) {
		files[id] = spelling_in_to(&search, id, path_of(&search, from, id));
		if (may_have_moved)
			add_match(&search, id);
	}
	vec_each (match, &search.matches)
		if (match->claim->sole == match->old && !is_chance(&search, match))
			files[match->function] = spelling_in_to(&search, match->function, match->new);
	return files;
}
