/* The formats, each a function that writes a view to a stream. */
#pragma once

#include "profile/graph.h"
#include "snapshot/snapshot.h"

#include <stdio.h>

struct report_options {
	struct graph_options graph;
	enum order order;
	int limit; /* of rows in a table; 0 for none */
};

struct report {
	const struct view *view;
	const struct report_options *options;
	const struct profile *to_save; /* if not what the view shows */
	bool on_terminal;              /* so no script reads it */
	int64_t base_duration_ns;      /* 0 if unknown, as in a saved difference */
};

/* The caller checks the stream for errors. */
typedef bool format_writer(const struct report *report, FILE *out, struct error *err);

struct format {
	const char *name;
	const char *endings[2];
	format_writer *write;
	bool binary;
	bool unsigned_only; /* cannot hold a difference */
	bool heap_only;
	bool uses_time_axis, needs_time_axis;
	const char *program; /* that must be installed to write it */
};

must_check bool format_by_name(const char *name, const struct format **format, struct error *err);
must_check bool format_by_file(const char *path, const struct format **format, struct error *err);

/* 0 if the name has none of the format's endings. */
size_t format_ending_length(const struct format *format, const char *path);

format_writer write_stats, write_folded, write_dot, write_svg, write_png, write_pdf, write_pprof,
	write_pstats, write_callgrind, write_speedscope, write_csv, write_html, write_top_down,
	write_bottom_up, write_legacy_heap, write_trace;

/* The header and the top of the table: what a terminal has room for. */
void write_stats_summary(const struct report *report, FILE *out);

/* What `dump` prints. */
void write_thread_stacks(const struct snapshot *snapshot, FILE *out);
void write_snapshot_json(const struct snapshot *snapshot, FILE *out);

/* For formats of whole numbers: time in microseconds, and anything else as it is. */
static inline int64_t whole_units(const struct view *view, int64_t value)
{
	return profile_unit(view->profile, view->by) == UNIT_NANOSECONDS
		       ? (value + (value < 0 ? -500 : 500)) / 1000
		       : value;
}
