/* A libFuzzer target: reads the bytes as a profile, and if they are one, writes it in every format. */
#include "formats/folded_read.h"
#include "formats/format.h"
#include "formats/pprof.h"
#include "fuzz.h"
#include "profile/columns.h"
#include "profile/merge.h"
#include "profile/slice.h"
#include "profile/time_axis.h"

#include <locale.h>

static FILE *nowhere;

__attribute__((constructor)) static void prepare(void)
{
	setlocale(LC_CTYPE, "C.UTF-8");
	nowhere = fopen("/dev/null", "we");
}

static void write_all(const struct profile *profile, const struct view_options *options)
{
	static const char *const names[] = { "stats",     "dot",        "folded", "pstats",
					     "callgrind", "csv",        "html",   "top-down",
					     "bottom-up", "speedscope", "trace" };
	struct error err;
	scoped_view view;
	if (!view_init(&view, profile, options, &err))
		abort();
	struct report report = { &view, &(struct report_options){ .graph = { 0.5, 0.1, 4 } }, NULL, true };
	write_stats_summary(&report, nowhere);
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const struct format *format;
		if (!format_by_name(names[i], &format, &err))
			abort();
		if (format->needs_time_axis &&
		    (!profile->axis.spans.count || profile_find_column(profile, COLUMN_WALL) == NO_COLUMN))
			continue;
		if (!(view.difference && format->unsigned_only) && !format->write(&report, nowhere, &err))
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct error err;
	scoped_profile profile;
	profile_init(&profile);
	if (!(folded_is_likely(bytes, size) ? folded_decode : pprof_decode)(&profile, bytes, size, &err))
		return 0;
	struct view_options options = { .threads = size % 2, .lines = size / 2 % 2, .names = size % 3 };
	write_all(&profile, &options);

	scoped_vec byte_vec saved = { 0 };
	pprof_encode(&profile, NULL, &saved);
	scoped_profile again;
	profile_init(&again);
	if (!pprof_decode(&again, saved.items, saved.count, &err)) {
		fprintf(stderr, "pidprof cannot read what it saved: %s\n", err.text);
		abort();
	}
	if (size / 4 % 2 ? profile_merge_saved(&again, &profile, &err)
			 : profile_subtract(&again, &profile, &err))
		write_all(&again, &options);

	/* The statistics have looked for stalls, and do so again in a part, whose axis may be coarse. */
	if (size / 8 % 2)
		time_axis_coarsen(&profile.axis, &profile, profile.axis.spans.count / 2);
	int64_t third_ns = profile.facts.duration_ns / 3;
	if (profile_slice(&profile, (struct time_range){ third_ns, 2 * third_ns + 1000 }, &err))
		write_all(&profile, &options);
	return 0;
}
