#include "heap/allocation_table.h"

#include "base/text.h"
#include "profile/columns.h"

#include <math.h>

enum { IDENTITY_LIMIT = 1000 };

void allocation_table_deinit(struct allocation_table *allocations)
{
	table_deinit(&allocations->stacks);
	table_deinit(&allocations->identities);
	table_deinit(&allocations->mappings);
	table_deinit(&allocations->types);
	table_deinit(&allocations->sites);
	code_store_deinit(&allocations->code);
}

uint32_t allocation_table_site(struct allocation_table *allocations, const void *stack, size_t stack_bytes,
			       struct identity identity, const char *mapping)
{
	if (table_count(&allocations->identities) >= IDENTITY_LIMIT &&
	    table_find(&allocations->identities, &identity, sizeof identity) == NO_ID)
		identity = identity_of(identity.pid, identity.process, 0, "others");
	struct allocation_site site = {
		.stack = raw_stack_copy(&allocations->stacks, &allocations->code, stack, stack_bytes),
		.identity = table_intern(&allocations->identities, &identity, sizeof identity),
		.type = NO_ID
	};
	site.mapping = mapping ? table_intern(&allocations->mappings, mapping, strlen(mapping)) : NO_ID;
	return table_intern(&allocations->sites, &site, sizeof site);
}

uint32_t allocation_table_copy_site(struct allocation_table *to, const struct allocation_table *from,
				    uint32_t id, const char *mapping)
{
	const struct allocation_site *site = table_key(&from->sites, id);
	if (!mapping && site->mapping != NO_ID)
		mapping = table_key(&from->mappings, site->mapping);
	return allocation_table_site(
		to, table_key(&from->stacks, site->stack), table_key_size(&from->stacks, site->stack),
		*(const struct identity *)table_key(&from->identities, site->identity), mapping);
}

uint32_t allocation_table_typed_site(struct allocation_table *allocations, uint32_t id, const char *type)
{
	struct allocation_site site = *(const struct allocation_site *)table_key(&allocations->sites, id);
	site.type = table_intern(&allocations->types, type, strlen(type));
	return table_intern(&allocations->sites, &site, sizeof site);
}

struct frame_place {
	code_address *at, frame;
};

typedef VEC(struct frame_place) frame_places;

/* Keys never move, so the places stay good after the lock is released. */
static frame_places find_frames(const struct allocation_table *allocations, const module_vec *retired)
{
	scoped_free bool *is_retired = allocate(UINT16_MAX + 1, sizeof *is_retired);
	vec_each (module, retired)
		is_retired[(*module)->id] = true;
	frame_places places = { 0 };
	for (uint32_t id = 0; id < table_count(&allocations->stacks); id++) {
		code_address *raw = (code_address *)allocations->stacks.entries.items[id].key;
		for (size_t i = 0; i < table_key_size(&allocations->stacks, id) / sizeof *raw; i++)
			if (is_retired[code_module(raw[i])])
				vec_push(&places, (struct frame_place){ &raw[i], raw[i] });
	}
	return places;
}

static void set_locked(pthread_mutex_t *lock, bool locked)
{
	if (lock)
		(locked ? pthread_mutex_lock : pthread_mutex_unlock)(lock);
}

void allocation_table_release_modules(struct allocation_table *allocations, pthread_mutex_t *lock,
				      struct stack_symbolizer *symbolizer, module_vec *retired)
{
	if (!retired->count)
		return;
	set_locked(lock, true);
	scoped_vec frame_places places = find_frames(allocations, retired);
	set_locked(lock, false);
	symbolizer_begin_round(&symbolizer->native);
	scoped_table saved = TABLE_OF(code_address);
	vec_each (place, &places) {
		bool added;
		code_address *frame = table_put(&saved, &place->frame, sizeof place->frame, &added);
		if (added)
			*frame = stack_symbolizer_save(symbolizer, place->frame);
		place->frame = *frame;
	}
	/* Sites know a stack by its id, so its key is changed in place. No lookup finds it again. */
	set_locked(lock, true);
	vec_each (place, &places)
		*place->at = place->frame;
	allocations->rewritten_frames += places.count;
	set_locked(lock, false);
	stack_symbolizer_release(symbolizer, retired);
}

uint32_t *allocation_table_add_all(struct allocation_table *to, const struct allocation_table *from)
{
	uint32_t *new_ids = allocate(table_count(&from->sites), sizeof *new_ids);
	for (uint32_t id = 0; id < table_count(&from->sites); id++) {
		new_ids[id] = allocation_table_copy_site(to, from, id, NULL);
		for (int i = 0; i < HEAP_VALUES; i++)
			allocation_table_values(to, new_ids[id])[i] += allocation_table_values(from, id)[i];
	}
	return new_ids;
}

uint32_t *allocation_table_merge_sites(struct allocation_table *allocations)
{
	if (allocations->rewritten_frames <= table_count(&allocations->sites) / 2)
		return NULL;
	struct allocation_table merged = EMPTY_ALLOCATION_TABLE;
	uint32_t *new_ids = allocation_table_add_all(&merged, allocations);
	allocation_table_deinit(allocations);
	*allocations = merged;
	return new_ids;
}

static uint32_t labels_of(const struct allocation_table *allocations, const struct allocation_site *site,
			  struct profile *profile)
{
	enum { PERMISSIONS = 4 };
	struct label labels[IDENTITY_LABEL_LIMIT + 4];
	size_t count = identity_labels(table_key(&allocations->identities, site->identity), profile, labels);
	const char *mapping =
		site->mapping == NO_ID ? NULL : table_key(&allocations->mappings, site->mapping);
	if (profile->column_count == HEAP_VALUES)
		labels[count++] = profile_text_label(profile, LABEL_ALLOCATOR, mapping ? "mmap" : "malloc");
	if (site->type != NO_ID)
		labels[count++] =
			profile_text_label(profile, LABEL_TYPE, table_key(&allocations->types, site->type));
	if (mapping && *mapping) {
		scoped_free char *permissions = text_format("%.*s", PERMISSIONS, mapping);
		labels[count++] = profile_text_label(profile, LABEL_PERMISSIONS, permissions);
		if (mapping[PERMISSIONS + 1])
			labels[count++] =
				profile_text_label(profile, LABEL_MAPPED_PATH, mapping + PERMISSIONS + 1);
	}
	return profile_add_labels(profile, labels, count);
}

/* So that memory is the caller's own, as it is for malloc. */
static uint32_t without_operator_new(struct profile *profile, uint32_t id)
{
	struct id_list stack = profile_stack(profile, id);
	while (stack.count > 1 &&
	       text_starts(profile_frame_name(profile, stack.items[stack.count - 1]), "operator new"))
		stack.count--;
	return profile_add_stack(profile, stack.items, stack.count);
}

void allocation_table_symbolize(const struct allocation_table *allocations,
				struct stack_symbolizer *symbolizer, struct profile *profile)
{
	scoped(symbolization_deinit) struct symbolization symbolization;
	symbolization_init(&symbolization, symbolizer, profile);
	/* The target wrote the sizes, and their sum must stay far from overflow. */
	double limit = 0x1p61 / MAX(table_count(&allocations->sites), 1);
	for (uint32_t id = 0; id < table_count(&allocations->sites); id++) {
		const struct allocation_site *site = table_key(&allocations->sites, id);
		int64_t values[HEAP_VALUES];
		for (int i = 0; i < HEAP_VALUES; i++)
			values[i] = llround(fmin(allocation_table_values(allocations, id)[i], limit));
		uint32_t stack = without_operator_new(
			profile, symbolize_stack(&symbolization, &allocations->stacks, site->stack));
		profile_add_sample(profile, (struct sample){ stack, labels_of(allocations, site, profile) },
				   values);
	}
}

void profile_add_heap_columns(struct profile *profile)
{
	profile_add_column(profile, COLUMN_ALLOCATIONS, "count");
	profile_add_column(profile, COLUMN_ALLOCATED, "bytes");
	profile_add_column(profile, COLUMN_COUNT, "count");
	profile->default_column = profile_add_column(profile, COLUMN_BYTES, "bytes");
	profile_add_column(profile, COLUMN_COMMITTED, "bytes");
}

void profile_note_older_memory(struct profile *profile, int64_t anonymous_bytes)
{
	profile_add_note(profile,
			 "the process had %s of anonymous memory before the attach, which is not shown",
			 quantity_text(anonymous_bytes, UNIT_BYTES).text);
}
