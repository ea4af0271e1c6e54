#include "heap/allocation_table.h"

#include "base/text.h"
#include "profile/columns.h"

#include <math.h>

enum { IDENTITY_LIMIT = 1000 };

void ledger_deinit(struct ledger *ledger)
{
	table_deinit(&ledger->stacks);
	table_deinit(&ledger->identities);
	table_deinit(&ledger->mappings);
	table_deinit(&ledger->accounts);
	code_store_deinit(&ledger->code);
}

uint32_t ledger_account(struct ledger *ledger, const void *stack, size_t stack_bytes,
			struct identity identity, const char *mapping)
{
	if (table_count(&ledger->identities) >= IDENTITY_LIMIT &&
	    table_find(&ledger->identities, &identity, sizeof identity) == NO_ID)
		identity = identity_of(identity.pid, identity.process, 0, "others");
	struct account account = { .stack =
					   raw_stack_copy(&ledger->stacks, &ledger->code, stack, stack_bytes),
				   .identity =
					   table_intern(&ledger->identities, &identity, sizeof identity) };
	account.mapping = mapping ? table_intern(&ledger->mappings, mapping, strlen(mapping)) : NO_ID;
	return table_intern(&ledger->accounts, &account, sizeof account);
}

uint32_t ledger_copy_account(struct ledger *to, const struct ledger *from, uint32_t id, const char *mapping)
{
	const struct account *account = table_key(&from->accounts, id);
	if (!mapping && account->mapping != NO_ID)
		mapping = table_key(&from->mappings, account->mapping);
	return ledger_account(
		to, table_key(&from->stacks, account->stack), table_key_size(&from->stacks, account->stack),
		*(const struct identity *)table_key(&from->identities, account->identity), mapping);
}

struct frame_place {
	code_address *at, frame;
};

typedef VEC(struct frame_place) frame_places;

/* Keys never move, so the places stay good after the lock is released. */
static frame_places find_frames(const struct ledger *ledger, const module_vec *retired)
{
	scoped_free bool *is_retired = allocate(UINT16_MAX + 1, sizeof *is_retired);
	vec_each (module, retired)
		is_retired[(*module)->id] = true;
	frame_places places = { 0 };
	for (uint32_t id = 0; id < table_count(&ledger->stacks); id++) {
		code_address *raw = (code_address *)ledger->stacks.entries.items[id].key;
		for (size_t i = 0; i < table_key_size(&ledger->stacks, id) / sizeof *raw; i++)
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

void ledger_release_modules(struct ledger *ledger, pthread_mutex_t *lock, struct namer *namer,
			    module_vec *retired)
{
	if (!retired->count)
		return;
	set_locked(lock, true);
	scoped_vec frame_places places = find_frames(ledger, retired);
	set_locked(lock, false);
	symbolizer_begin_round(&namer->symbolizer);
	scoped_table saved = TABLE_OF(code_address);
	vec_each (place, &places) {
		bool added;
		code_address *frame = table_put(&saved, &place->frame, sizeof place->frame, &added);
		if (added)
			*frame = namer_save(namer, place->frame);
		place->frame = *frame;
	}
	/* Accounts know a stack by its id, so its key is changed in place. No lookup finds it again. */
	set_locked(lock, true);
	vec_each (place, &places)
		*place->at = place->frame;
	ledger->rewritten_frames += places.count;
	set_locked(lock, false);
	namer_release(namer, retired);
}

uint32_t *ledger_add_all(struct ledger *to, const struct ledger *from)
{
	uint32_t *new_ids = allocate(table_count(&from->accounts), sizeof *new_ids);
	for (uint32_t id = 0; id < table_count(&from->accounts); id++) {
		new_ids[id] = ledger_copy_account(to, from, id, NULL);
		for (int i = 0; i < HEAP_VALUES; i++)
			ledger_values(to, new_ids[id])[i] += ledger_values(from, id)[i];
	}
	return new_ids;
}

uint32_t *ledger_merge_accounts(struct ledger *ledger)
{
	if (ledger->rewritten_frames <= table_count(&ledger->accounts) / 2)
		return NULL;
	struct ledger merged = EMPTY_LEDGER;
	uint32_t *new_ids = ledger_add_all(&merged, ledger);
	ledger_deinit(ledger);
	*ledger = merged;
	return new_ids;
}

static uint32_t labels_of(const struct ledger *ledger, const struct account *account, struct profile *profile)
{
	enum { PERMISSIONS = 4 };
	struct label labels[IDENTITY_LABEL_LIMIT + 3];
	size_t count = identity_labels(table_key(&ledger->identities, account->identity), profile, labels);
	const char *mapping =
		account->mapping == NO_ID ? NULL : table_key(&ledger->mappings, account->mapping);
	if (profile->column_count == HEAP_VALUES)
		labels[count++] = profile_text_label(profile, LABEL_ALLOCATOR, mapping ? "mmap" : "malloc");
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

void ledger_name(const struct ledger *ledger, struct namer *namer, struct profile *profile)
{
	scoped(naming_deinit) struct naming naming;
	naming_init(&naming, namer, profile);
	/* The target wrote the sizes, and their sum must stay far from overflow. */
	double limit = 0x1p61 / MAX(table_count(&ledger->accounts), 1);
	for (uint32_t id = 0; id < table_count(&ledger->accounts); id++) {
		const struct account *account = table_key(&ledger->accounts, id);
		int64_t values[HEAP_VALUES];
		for (int i = 0; i < HEAP_VALUES; i++)
			values[i] = llround(fmin(ledger_values(ledger, id)[i], limit));
		uint32_t stack =
			without_operator_new(profile, naming_stack(&naming, &ledger->stacks, account->stack));
		profile_add_sample(profile, (struct sample){ stack, labels_of(ledger, account, profile) },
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
