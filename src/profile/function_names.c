#include "profile/function_names.h"

#include "base/text.h"
#include "profile/mixed.h"
#include "profile/module_names.h"
#include "profile/paths.h"

/* A function as some frames spell it. Several may turn out to be one. */
struct candidate {
	struct named_function function;
	uint32_t name, module; /* ids of texts */
	const char *path;      /* normalized, and without any "../" at its start */
	bool climbs;           /* it had one */
	bool has_namesake;
	uint32_t same_as, id;
};

typedef VEC(struct candidate) candidate_vec;

static const char *keep(struct function_names *names, const char *text)
{
	return table_key(&names->texts, table_intern(&names->texts, text, strlen(text)));
}

static uint32_t text_id(struct function_names *names, const char *text)
{
	return table_intern(&names->texts, text, strlen(text));
}

static void list_candidates(struct function_names *names, const struct profile *profile,
			    candidate_vec *candidates)
{
	scoped_free const char **modules = module_names_of(profile);
	scoped_free uint32_t *module_ids = allocate(table_count(&profile->mappings), sizeof *module_ids);
	for (uint32_t id = 0; id < table_count(&profile->mappings); id++)
		module_ids[id] = text_id(names, modules[id]);
	scoped_free uint32_t *uses = allocate(table_count(&profile->texts), sizeof *uses);
	scoped_table known = { 0 };
	for (uint32_t id = 0; id < table_count(&profile->frames); id++) {
		const struct frame *frame = profile_frame(profile, id);
		const struct function *function = profile_function(profile, frame->function);
		uint32_t key[] = { frame->function, module_ids[frame->mapping] };
		uint32_t number = names->by_frame[id] = table_intern(&known, key, sizeof key);
		if (number == candidates->count) {
			const char *plain = profile_text(profile, function->name),
				   *file = profile_text(profile, function->file);
			struct named_function named = { plain,
							plain,
							modules[frame->mapping],
							file,
							path_base(file),
							function->start_line,
							frame_is_python(profile, frame),
							false };
			vec_push(candidates,
				 (struct candidate){ named, function->name, key[1], .same_as = number });
			uses[function->name]++;
		}
	}
	vec_each (candidate, candidates) {
		candidate->has_namesake = uses[candidate->name] > 1;
		if (!candidate->has_namesake)
			continue;
		scoped_free char *path = path_normalized(candidate->function.file);
		for (candidate->path = keep(names, path); text_starts(candidate->path, "../");
		     candidate->path += 3)
			candidate->climbs = true;
	}
}

enum { ANY = UINT32_MAX };

/* A number, at first 0, for the functions of one name that have this module, path and line. */
static uint32_t *slot(struct table *table, const struct candidate *candidate, uint32_t module,
		      const char *path, uint32_t line)
{
	scoped_free char *key = text_format("%u %u %u %s", candidate->name, module, line, path);
	return table_put(table, key, strlen(key), NULL);
}

static uint32_t *spelling_slot(struct table *table, const struct candidate *candidate, const char *path)
{
	return slot(table, candidate, candidate->module, path, candidate->function.start_line);
}

/*
 * Compilers give a header's path as each unit reached it: /src/lib/list.h, lib/list.h or ../list.h. A
 * relative path is taken for the absolute one that ends in it, and one that climbs for any that does.
 */
static void join_spellings(candidate_vec *candidates)
{
	enum { ABSOLUTE, RELATIVE, CLIMBING, KINDS };
	scoped_table whole = TABLE_OF(uint32_t);
	scoped_table endings = TABLE_OF(uint32_t);
	for (int kind = ABSOLUTE; kind < KINDS; kind++) {
		vec_each (candidate, candidates) {
			const char *path = candidate->path;
			if (!candidate->has_namesake || kind != (*path == '/'        ? ABSOLUTE
								 : candidate->climbs ? CLIMBING
										     : RELATIVE))
				continue;
			uint32_t *same = spelling_slot(&whole, candidate, path),
				 longer = *spelling_slot(&endings, candidate, path);
			if (!*same && longer && !candidate->function.is_python &&
			    (kind == CLIMBING || *candidates->items[longer - 1].path == '/'))
				*same = longer;
			if (*same) {
				candidate->same_as = *same - 1;
				continue;
			}
			*same = candidate->same_as + 1;
			for (int depth = 1; depth < PATH_DEPTH_LIMIT && path_tail(path, depth) != path;
			     depth++) {
				uint32_t *ending = spelling_slot(&endings, candidate, path_tail(path, depth));
				*ending = *ending ? *ending : *same;
			}
		}
	}
	vec_each (candidate, candidates) {
		struct candidate *kept = &candidates->items[candidate->same_as];
		if (strcmp(candidate->function.file, kept->function.file) < 0)
			kept->function.file = candidate->function.file;
	}
}

/* How many functions of each name there are, by what they have in common. */
struct namesakes {
	struct table all, with_source;
	struct table files;   /* by path */
	struct table endings; /* files, by each ending of their paths */
};

static void namesakes_deinit(struct namesakes *namesakes)
{
	table_deinit(&namesakes->all);
	table_deinit(&namesakes->with_source);
	table_deinit(&namesakes->files);
	table_deinit(&namesakes->endings);
}

static void count_namesake(struct namesakes *namesakes, const struct candidate *candidate)
{
	const char *path = candidate->path;
	uint32_t line = candidate->function.start_line;
	++*slot(&namesakes->all, candidate, ANY, "", ANY);
	++*slot(&namesakes->all, candidate, candidate->module, "", ANY);
	if (!*path)
		return;
	if (!(*slot(&namesakes->all, candidate, ANY, path, line))++ && line)
		++*slot(&namesakes->all, candidate, ANY, path, ANY);
	if ((*slot(&namesakes->files, candidate, ANY, path, ANY))++)
		return;
	for (int depth = 1; depth < PATH_DEPTH_LIMIT; depth++) {
		++*slot(&namesakes->endings, candidate, ANY, path_tail(path, depth), ANY);
		if (path_tail(path, depth) == path)
			break;
	}
}

static const char *shortest_ending(struct namesakes *namesakes, const struct candidate *candidate)
{
	for (int depth = 1; depth < PATH_DEPTH_LIMIT; depth++) {
		const char *ending = path_tail(candidate->path, depth);
		if (ending == candidate->path || *slot(&namesakes->endings, candidate, ANY, ending, ANY) == 1)
			return ending;
	}
	return candidate->path;
}

size_t python_bare_length(const char *name, const char *file)
{
	scoped_free char *suffix = text_format(" (%s)", path_base(file));
	return strlen(name) - (text_ends(name, suffix) ? strlen(suffix) : 0);
}

char *function_name_at_line(const struct named_function *function, uint32_t line)
{
	size_t length = function->is_python ? python_bare_length(function->plain, function->file)
					    : strlen(function->plain);
	return text_format("%.*s (%s%s%.0u%s%s)", (int)length, function->plain, function->short_file,
			   line ? ":" : "", line, function->shows_module ? ", " : "",
			   function->shows_module ? function->module : "");
}

static void add_place(struct function_names *names, struct namesakes *namesakes, struct candidate *candidate)
{
	struct named_function *function = &candidate->function;
	const char *path = candidate->path;
	uint32_t all = *slot(&namesakes->all, candidate, ANY, "", ANY),
		 copies = *path ? *slot(&namesakes->all, candidate, ANY, path, function->start_line) : 1;
	/* One source that is built into several modules is still one function. */
	if (copies == all)
		return;
	bool module_tells = *function->module &&
			    (!*path || *slot(&namesakes->all, candidate, candidate->module, "", ANY) == 1);
	function->shows_module = module_tells || (copies > 1 && *function->module);
	if (!module_tells)
		function->short_file = shortest_ending(namesakes, candidate);
	bool line_tells = *slot(&namesakes->all, candidate, ANY, path, ANY) > 1;
	scoped_free char *name =
		module_tells ? text_format("%s (%s)", function->plain, function->module)
			     : function_name_at_line(function, line_tells ? function->start_line : 0);
	function->name = keep(names, name);
}

/* Code with no source may be a part of its module's function of that name; a stub only leads to one. */
static bool may_need_place(struct namesakes *namesakes, const struct candidate *candidate)
{
	return *candidate->path ||
	       (*candidate->function.module && !text_ends(candidate->function.plain, "@plt") &&
		candidate->function.plain[0] != '[' &&
		!*slot(&namesakes->with_source, candidate, candidate->module, "", ANY));
}

static void add_places(struct function_names *names, candidate_vec *candidates)
{
	struct table counts = TABLE_OF(uint32_t);
	scoped(namesakes_deinit) struct namesakes namesakes = { counts, counts, counts, counts };
	vec_each (candidate, candidates) {
		candidate->has_namesake &= candidate == &candidates->items[candidate->same_as];
		if (candidate->has_namesake && *candidate->path)
			++*slot(&namesakes.with_source, candidate, candidate->module, "", ANY);
	}
	vec_each (candidate, candidates) {
		candidate->has_namesake = candidate->has_namesake && may_need_place(&namesakes, candidate);
		if (candidate->has_namesake)
			count_namesake(&namesakes, candidate);
	}
	vec_each (candidate, candidates)
		if (candidate->has_namesake)
			add_place(names, &namesakes, candidate);
}

void function_names_init(struct function_names *names, const struct profile *profile)
{
	uint32_t frames = table_count(&profile->frames);
	*names = (struct function_names){ .by_frame = allocate(frames, sizeof *names->by_frame) };
	scoped_vec candidate_vec candidates = { 0 };
	list_candidates(names, profile, &candidates);
	if (!candidates.count)
		return;
	join_spellings(&candidates);
	add_places(names, &candidates);
	vec_each (candidate, &candidates) {
		candidate->id = (uint32_t)names->functions.count;
		if (candidate == &candidates.items[candidate->same_as])
			vec_push(&names->functions, candidate->function);
	}
	for (uint32_t id = 0; id < frames; id++)
		names->by_frame[id] = candidates.items[candidates.items[names->by_frame[id]].same_as].id;
}

void function_names_deinit(struct function_names *names)
{
	vec_deinit(&names->functions);
	free(names->by_frame);
	table_deinit(&names->texts);
}
