#include "census/python/retainers.h"

#include "census/graph/paths.h"
#include "census/python/named_roots.h"
#include "census/python/steps.h"

enum { CHECK_EVERY = 1 << 14 };

struct waiting {
	uint64_t object;
	uint32_t path;
};

typedef VEC(struct waiting) waiting_vec;

struct finding {
	uint32_t path;
	uint32_t padding;
	struct python_type *type;
};

struct search {
	struct root_visitor visitor;
	struct census *census;
	struct table texts;
	struct paths paths;
	struct steps steps;
	struct table findings; /* struct finding -> count and bytes */
	waiting_vec level, next_level;
	uint32_t path;                    /* to the object whose referents are being visited */
	const struct python_type *holder; /* its type; NULL for a root */
	const struct python_type *last_type;
	bool last_was_sought;
	int64_t visited, total;
};

static void visit(struct referent_visitor *visitor, uint64_t address, struct link link)
{
	struct search *search = (struct search *)visitor;
	struct census *census = search->census;
	struct python_type *type = mark_object(census, address);
	if (!type)
		return;
	search->visited++;
	struct python_type *listed = types_listed(&census->types, type, address);
	if (listed != search->last_type)
		search->last_was_sought = census_job_seeks(census->job, listed->name);
	search->last_type = listed;
	bool expands = has_own_referents(type, link);
	if (!expands && !search->last_was_sought)
		return;
	uint32_t path = search->holder ? paths_extend(&search->paths, search->path,
						      steps_name(&search->steps, search->holder, link))
				       : search->path;
	struct extent extent;
	if (search->last_was_sought && census_measure(census, type, address, 0, &extent))
		values_add(table_put(&search->findings, &(struct finding){ path, 0, listed },
				     sizeof(struct finding), NULL),
			   (int64_t[]){ 1, (int64_t)extent.bytes }, 2);
	if (expands)
		vec_push(&search->next_level, (struct waiting){ address, path });
}

static void begin_root(struct root_visitor *visitor, const char *name)
{
	struct search *search = (struct search *)visitor;
	search->holder = NULL;
	search->path = paths_extend(&search->paths, NO_ID, text_id(&search->texts, name));
}

static bool may_go_on(struct search *search, struct error *err)
{
	size_t waiting = search->level.count + search->next_level.count;
	return census_may_go_on(search->census, "finding retainers",
				(double)search->visited / (double)search->total,
				waiting * sizeof(struct waiting) + paths_bytes(&search->paths), err);
}

static bool expand(struct root_visitor *visitor, struct error *err)
{
	struct search *search = (struct search *)visitor;
	struct types *types = &search->census->types;
	while (search->next_level.count) {
		waiting_vec level = search->next_level;
		search->next_level = search->level;
		search->next_level.count = 0;
		search->level = level;
		for (size_t i = 0; i < level.count; i++) {
			if (i % CHECK_EVERY == 0 && !may_go_on(search, err))
				return false;
			struct python_type *type = types_of_object(types, level.items[i].object);
			if (!type)
				continue;
			search->path = level.items[i].path;
			search->holder = types_listed(types, type, level.items[i].object);
			visit_referents(search->census, type, level.items[i].object, &visitor->referents);
		}
	}
	return may_go_on(search, err);
}

static void report(struct search *search)
{
	struct census_job *job = search->census->job;
	scoped_vec id_vec frames = { 0 };
	for (uint32_t id = 0; id < table_count(&search->findings); id++) {
		const struct finding *finding = table_key(&search->findings, id);
		const int64_t *values = table_value(&search->findings, id);
		paths_spell(&search->paths, finding->path, job->profile, &frames);
		census_job_add(job, &frames, finding->type->name, values[0], values[1]);
		finding->type->count -= values[0];
		finding->type->bytes -= values[1];
	}
}

static void search_deinit(struct search *search)
{
	paths_deinit(&search->paths);
	steps_deinit(&search->steps);
	table_deinit(&search->texts);
	table_deinit(&search->findings);
	vec_deinit(&search->level);
	vec_deinit(&search->next_level);
}

bool find_retainers(struct census *census, struct error *err)
{
	scoped(search_deinit) struct search search = { { { visit }, begin_root, expand },
						       census,
						       .findings = TABLE_OF(int64_t[2]) };
	bool any = false;
	for (uint32_t id = 0; id < table_count(&census->types.known); id++) {
		const struct python_type *type = table_value(&census->types.known, id);
		search.total += type->count;
		any |= type->count > 0 && census_job_seeks(census->job, type->name);
	}
	if (!any)
		return true;
	paths_init(&search.paths, &search.texts);
	steps_init(&search.steps, &census->memory.reader, &search.texts);
	if (!visit_named_roots(census, &search.visitor, err))
		return false;
	report(&search);
	return true;
}
