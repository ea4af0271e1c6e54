/* pprof's legacy heap text. It holds addresses, not names, so Python frames and markers are left out. */
#include "formats/format.h"
#include "profile/columns.h"

#include <inttypes.h>

enum { LIVE_COUNT, LIVE_BYTES, ALL_COUNT, ALL_BYTES, FIGURES };

/* google/pprof refuses a line of over 64 KiB. */
enum { DEPTH_LIMIT = 1000 };

/* Readers step back by one byte from each address, as from a return address. */
static void spell(const struct view *view, struct id_list stack, word_vec *addresses)
{
	addresses->count = 0;
	bool shown = false; /* any of the functions at this address */
	for (size_t i = stack.count; i-- && addresses->count < DEPTH_LIMIT;) {
		const struct frame *frame = profile_frame(view->profile, stack.items[i]);
		shown |= !view->hidden || !view->hidden[stack.items[i]];
		if (shown && frame->address && !frame->inlined)
			vec_push(addresses, frame->address + 1);
		shown &= frame->inlined != 0;
	}
	if (!addresses->count)
		vec_push(addresses, 2);
}

static void put_figures(const int64_t *figures, FILE *out)
{
	fprintf(out, "%" PRId64 ": %" PRId64 " [ %" PRId64 ": %" PRId64 "] @", figures[LIVE_COUNT],
		figures[LIVE_BYTES], figures[ALL_COUNT], figures[ALL_BYTES]);
}

static void put_mapping(const struct profile *profile, uint32_t id, FILE *out)
{
	const struct profile_mapping *mapping = profile_mapping(profile, id);
	if (mapping->end > mapping->start)
		fprintf(out, "%08" PRIx64 "-%08" PRIx64 " r-xp %08" PRIx64 " 00:00 0 %s\n", mapping->start,
			mapping->end, mapping->offset, profile_text(profile, mapping->path));
}

bool write_legacy_heap(const struct report *report, FILE *out, struct error *err)
{
	(void)err;
	const struct view *view = report->view;
	const struct profile *profile = view->profile;
	bool by_committed = view->by == profile_find_column(profile, COLUMN_COMMITTED);
	const int columns[FIGURES] = { profile_find_column(profile, COLUMN_COUNT),
				       by_committed ? view->by : profile_find_column(profile, COLUMN_BYTES),
				       profile_find_column(profile, COLUMN_ALLOCATIONS),
				       profile_find_column(profile, COLUMN_ALLOCATED) };
	scoped_table rows = TABLE_OF(int64_t[FIGURES]);
	scoped_vec word_vec addresses = { 0 };
	int64_t totals[FIGURES] = { 0 };
	for (uint32_t id = 0; id < profile_sample_count(profile); id++) {
		if (view->kept && !view->kept[id])
			continue;
		spell(view, profile_stack(profile, profile_sample(profile, id)->stack), &addresses);
		int64_t *figures =
			table_put(&rows, addresses.items, addresses.count * sizeof *addresses.items, NULL);
		for (int i = 0; i < FIGURES; i++)
			figures[i] += columns[i] == NO_COLUMN ? 0 : profile_values(profile, id)[columns[i]];
	}
	for (uint32_t id = 0; id < table_count(&rows); id++) {
		int64_t *figures = table_value(&rows, id);
		/* Bytes with a count of 0 are fatal to google/pprof. */
		figures[LIVE_COUNT] = MAX(figures[LIVE_COUNT], figures[LIVE_BYTES] > 0);
		figures[ALL_COUNT] = MAX(figures[ALL_COUNT], figures[ALL_BYTES] > 0);
		values_add(totals, figures, FIGURES);
	}
	fputs("heap profile: ", out);
	put_figures(totals, out);
	fputs(" heapprofile\n", out);
	for (uint32_t id = 0; id < table_count(&rows); id++) {
		put_figures(table_value(&rows, id), out);
		for (size_t i = 0; i < table_key_size(&rows, id) / sizeof(uint64_t); i++)
			fprintf(out, " 0x%" PRIx64, ((const uint64_t *)table_key(&rows, id))[i]);
		fputc('\n', out);
	}
	fputs("\nMAPPED_LIBRARIES:\n", out);
	put_mapping(profile, profile->program, out);
	for (uint32_t id = 0; id < table_count(&profile->mappings); id++)
		if (id != profile->program)
			put_mapping(profile, id, out);
	return true;
}
