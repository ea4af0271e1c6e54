#include "profile/columns.h"

#include "base/text.h"

#include <stdio.h>

static const struct column_names {
	const char *type, *word, *title, *companion;
} known[] = {
	{ COLUMN_SAMPLES, "samples", "samples", COLUMN_CPU },
	{ COLUMN_CPU, "cpu", "CPU time", COLUMN_WALL },
	{ COLUMN_WALL, "wall", "wall time", COLUMN_CPU },
	{ COLUMN_GIL, "gil", "GIL time", COLUMN_WALL },
	{ COLUMN_BYTES, "bytes", "live bytes", COLUMN_COUNT },
	{ COLUMN_COUNT, "count", "live count", COLUMN_BYTES },
	{ COLUMN_ALLOCATED, "allocated", "allocated bytes", COLUMN_ALLOCATIONS },
	{ COLUMN_ALLOCATIONS, "allocations", "allocations", COLUMN_ALLOCATED },
	{ COLUMN_COMMITTED, "committed", "committed bytes", COLUMN_BYTES },
	{ COLUMN_SIZE, "size", "mapped", NULL },
	{ COLUMN_RESIDENT, "resident", "resident", NULL },
	{ COLUMN_PROPORTIONAL, "proportional", "proportional", NULL },
	{ COLUMN_SWAPPED, "swapped", "swapped", NULL },
	{ COLUMN_DUMPED, "dumped", "dumped", NULL },
	{ COLUMN_GROWTH, "growth", "resident growth", NULL },
};

static struct column_names names_of(const struct profile *profile, int column)
{
	const char *type = profile_text(profile, profile->columns[column].type);
	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (text_equal(known[i].type, type))
			return known[i];
	return (struct column_names){ type, type, type, NULL };
}

const char *column_word(const struct profile *profile, int column)
{
	return names_of(profile, column).word;
}

const char *column_title(const struct profile *profile, int column)
{
	return names_of(profile, column).title;
}

int column_companion(const struct profile *profile, int column)
{
	const char *companion = names_of(profile, column).companion;
	return companion ? profile_find_column(profile, companion) : NO_COLUMN;
}

bool column_choose(const struct profile *profile, const char *word, int *column, struct error *err)
{
	char choices[512] = "";
	for (*column = 0; *column < profile->column_count; ++*column) {
		struct column_names names = names_of(profile, *column);
		if (strcasecmp(names.word, word) == 0 || strcasecmp(names.type, word) == 0)
			return true;
		size_t used = strlen(choices);
		snprintf(choices + used, sizeof choices - used, "%s%s", used ? ", " : "", names.word);
	}
	return fail(err, "the profile has no '%s' to rank by; give --by one of %s", word, choices);
}
