#include "push/series.h"

#include "base/clock.h"
#include "base/text.h"
#include "formats/format.h"
#include "profile/columns.h"
#include "profile/wait_leaf.h"

#include <inttypes.h>

enum { KIND_COLUMN_LIMIT = 4 };

/* A profile is of each kind whose columns it has, but one with allocations is no census. */
static const struct kind {
	const char *name, *period_type, *period_unit;
	const char *columns[KIND_COLUMN_LIMIT];
	int running_totals; /* so many of the columns, from the first, count since the attach */
	bool is_time;
} kinds[] = {
	{ "cpu", "cpu", "nanoseconds", { COLUMN_CPU }, .is_time = true },
	{ "wall", "wall", "nanoseconds", { COLUMN_WALL }, .is_time = true },
	{ "heap",
	  "space",
	  "bytes",
	  { COLUMN_ALLOCATIONS, COLUMN_ALLOCATED, COLUMN_COUNT, COLUMN_BYTES },
	  2,
	  false },
	/* Its own type of period keeps Pyroscope from adding a census to the same service's heap profile. */
	{ "objects", "census", "bytes", { COLUMN_COUNT, COLUMN_BYTES }, 0, false },
	{ "growth", "space", "bytes", { COLUMN_GROWTH }, 1, false },
};

typedef int64_t kind_values[KIND_COLUMN_LIMIT];

struct splitter {
	struct push_series *series;
	const struct view *view;
	const struct kind *kind;
	int columns[KIND_COLUMN_LIMIT], column_count;
	struct table totals;   /* as in push_series.sent */
	struct table services; /* a process's name -> its struct profile */
};

static const char *const kept_labels[] = { LABEL_PROCESS, LABEL_STATE, LABEL_GIL, LABEL_COMPONENT };

void push_series_init(struct push_series *series, const struct push_labels *labels)
{
	*series = (struct push_series){ labels, .sent = TABLE_OF(kind_values) };
}

void push_series_deinit(struct push_series *series)
{
	table_deinit(&series->sent);
}

static const char *label_of(const struct view *view, uint32_t sample, const char *key)
{
	return profile_label_text(view->profile, profile_sample(view->profile, sample)->labels, key);
}

static uint64_t hash_more(uint64_t hash, const char *text, uint64_t number)
{
	const uint64_t words[] = { hash, hash_bytes(text, strlen(text)), number };
	return hash_bytes(words, sizeof words);
}

/* Not by the nodes' names, which change when a namesake turns up. */
static uint64_t hash_of_sample(const struct view *view, uint32_t sample)
{
	struct id_list nodes = view_row(view, view->row_of_sample[sample]).nodes;
	uint64_t hash = 0;
	for (size_t i = 0; i < nodes.count; i++) {
		const struct node *node = &view->nodes.items[nodes.items[i]];
		hash = hash_more(hash_more(hash, node->full_function, node->line), node->file, 0);
	}
	for (size_t i = 0; i < COUNT_OF(kept_labels); i++)
		hash = hash_more(hash, label_of(view, sample, kept_labels[i]), 0);
	return hash;
}

static void add_to_totals(struct splitter *splitter, uint32_t sample)
{
	uint64_t hash = hash_of_sample(splitter->view, sample);
	int64_t *totals = table_put(&splitter->totals, &hash, sizeof hash, NULL);
	for (int i = 0; i < splitter->kind->running_totals; i++)
		totals[i] += profile_values(splitter->view->profile, sample)[splitter->columns[i]];
}

/* The first of the samples that share a hash gets all that is new. */
static void take_unsent(struct splitter *splitter, uint32_t sample, kind_values values)
{
	uint64_t hash = hash_of_sample(splitter->view, sample);
	int64_t *totals = table_put(&splitter->totals, &hash, sizeof hash, NULL),
		*sent = table_put(&splitter->series->sent, &hash, sizeof hash, NULL);
	for (int i = 0; i < splitter->kind->running_totals; i++) {
		values[i] = MAX(totals[i] - sent[i], 0);
		sent[i] += values[i];
	}
}

static struct profile *profile_of_service(struct splitter *splitter, const char *process)
{
	const struct profile *whole = splitter->view->profile;
	bool is_new;
	struct profile *part = table_put(&splitter->services, process, strlen(process), &is_new);
	if (!is_new)
		return part;
	profile_init(part);
	for (int i = 0; i < splitter->column_count; i++)
		part->default_column =
			profile_add_column(part, splitter->kind->columns[i],
					   profile_text(whole, whole->columns[splitter->columns[i]].unit));
	part->period_type = (struct column){ profile_add_text(part, splitter->kind->period_type),
					     profile_add_text(part, splitter->kind->period_unit) };
	part->facts.rate_hz = splitter->kind->is_time ? whole->facts.rate_hz : 0;
	return part;
}

static uint32_t copy_stack(const struct splitter *splitter, uint32_t sample, struct profile *part)
{
	const struct view *view = splitter->view;
	struct id_list nodes = view_row(view, view->row_of_sample[sample]).nodes;
	scoped_vec id_vec frames = { 0 };
	for (size_t i = 0; i < nodes.count; i++) {
		const struct node *node = &view->nodes.items[nodes.items[i]];
		struct function function = { profile_add_text(part, node->name),
					     profile_add_text(part, node->file), node->start_line };
		vec_push(&frames,
			 profile_add_frame(part,
					   (struct frame){ .function = profile_add_function(part, function),
							   .line = node_line(node) }));
	}
	scoped_free char *wait =
		text_equal(splitter->kind->columns[0], COLUMN_WALL) && view->options->frames != FRAMES_PYTHON
			? wait_leaf_text(view->profile, profile_sample(view->profile, sample)->labels, false)
			: NULL;
	if (wait)
		vec_push(&frames, profile_add_marker(part, wait));
	return profile_add_stack(part, frames.items, frames.count);
}

static void copy_sample(struct splitter *splitter, uint32_t sample)
{
	const struct view *view = splitter->view;
	kind_values values = { 0 };
	for (int i = 0; i < splitter->column_count; i++)
		values[i] = profile_values(view->profile, sample)[splitter->columns[i]];
	if (splitter->kind->running_totals)
		take_unsent(splitter, sample, values);
	if (memcmp(values, (kind_values){ 0 }, sizeof values) == 0)
		return;
	const char *process = splitter->series->labels->service ? "" : splitter->series->process;
	struct profile *part =
		profile_of_service(splitter, process ? process : label_of(view, sample, LABEL_PROCESS));
	struct label labels[COUNT_OF(kept_labels)];
	size_t count = 0;
	for (size_t i = 0; i < COUNT_OF(kept_labels); i++)
		if (*label_of(view, sample, kept_labels[i]))
			labels[count++] = profile_text_label(part, kept_labels[i],
							     label_of(view, sample, kept_labels[i]));
	profile_add_sample(part,
			   (struct sample){ copy_stack(splitter, sample, part),
					    profile_add_labels(part, labels, count) },
			   values);
}

static bool add_request(const struct splitter *splitter, const char *process, const struct profile *part,
			push_request_vec *requests, struct error *err)
{
	struct push_request request = { 0 };
	FILE *body = open_memstream(&request.body, &request.body_bytes);
	bool written = body && write_pprof(&(struct report){ .to_save = part }, body, err);
	if (!body || fclose(body))
		out_of_memory();
	scoped_free char *name = push_labels_encode(splitter->series->labels, process, splitter->kind->name);
	int64_t from = part->facts.start_ns / SECOND,
		until = (part->facts.start_ns + part->facts.duration_ns) / SECOND;
	request.query = text_format("name=%s&from=%" PRId64 "&until=%" PRId64 "&format=pprof&spyName=pidprof",
				    name, from, MAX(until, from + 1));
	if (written)
		vec_push(requests, request);
	else
		push_request_deinit(&request);
	return written;
}

static bool find_columns(struct splitter *splitter)
{
	const char *const *names = splitter->kind->columns;
	for (int i = 0; i < KIND_COLUMN_LIMIT && names[i]; i++)
		if ((splitter->columns[splitter->column_count++] =
			     profile_find_column(splitter->view->profile, names[i])) == NO_COLUMN)
			return false;
	return true;
}

static bool split_kind(struct splitter *splitter, push_request_vec *requests, struct error *err)
{
	const struct view *view = splitter->view;
	uint32_t count = profile_sample_count(view->profile);
	for (uint32_t sample = 0; splitter->kind->running_totals && sample < count; sample++)
		if (view->row_of_sample[sample] != NO_ID)
			add_to_totals(splitter, sample);
	for (uint32_t sample = 0; sample < count; sample++)
		if (view->row_of_sample[sample] != NO_ID)
			copy_sample(splitter, sample);
	const struct capture_facts *facts = &view->profile->facts;
	int64_t start_ns =
		MAX(facts->start_ns, splitter->kind->running_totals ? splitter->series->end_ns : 0);
	bool added = true;
	for (uint32_t id = 0; id < table_count(&splitter->services); id++) {
		struct profile *part = table_value(&splitter->services, id);
		part->facts.start_ns = start_ns;
		part->facts.duration_ns = MAX(facts->start_ns + facts->duration_ns - start_ns, 0);
		added = added &&
			add_request(splitter, table_key(&splitter->services, id), part, requests, err);
		profile_deinit(part);
	}
	table_deinit(&splitter->services);
	table_deinit(&splitter->totals);
	return added;
}

bool push_series_split(struct push_series *series, const struct profile *profile,
		       const struct view_options *options, push_request_vec *requests, struct error *err)
{
	/* A view by wall time would end the CPU's stacks in waits too. */
	struct view_options own = *options;
	own.by = column_word(profile, profile->default_column);
	/* Ids would make every restart's stacks new, and a pooled process's allocations count again. */
	own.threads = false;
	scoped_view view;
	if (!view_init(&view, profile, &own, err))
		return false;
	for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
		struct splitter splitter = { series, &view, kind, .totals = TABLE_OF(kind_values),
					     .services = TABLE_OF(struct profile) };
		if (!find_columns(&splitter))
			continue;
		if (!split_kind(&splitter, requests, err))
			return false;
		if (!kind->is_time)
			break;
	}
	series->end_ns = profile->facts.start_ns + profile->facts.duration_ns;
	return true;
}
