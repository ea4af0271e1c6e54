#include "formats/format.h"

#include "base/text.h"

static const struct format formats[] = {
	{ .name = "stats", .endings = { ".stats", ".txt" }, .write = write_stats, .uses_time_axis = true },
	{ .name = "dot", .endings = { ".dot" }, .write = write_dot },
	{ .name = "svg", .endings = { ".svg" }, .write = write_svg, .program = "dot" },
	{ .name = "png", .endings = { ".png" }, .write = write_png, .binary = true, .program = "dot" },
	{ .name = "pdf", .endings = { ".pdf" }, .write = write_pdf, .binary = true, .program = "dot" },
	{ .name = "folded", .endings = { ".folded" }, .write = write_folded },
	{ .name = "pprof",
	  .endings = { ".pb.gz", ".pprof" },
	  .write = write_pprof,
	  .uses_time_axis = true,
	  .binary = true },
	{ .name = "pstats",
	  .endings = { ".pstats", ".prof" },
	  .write = write_pstats,
	  .binary = true,
	  .unsigned_only = true },
	{ .name = "callgrind", .endings = { ".callgrind" }, .write = write_callgrind, .unsigned_only = true },
	{ .name = "speedscope",
	  .endings = { ".speedscope.json" },
	  .write = write_speedscope,
	  .uses_time_axis = true,
	  .unsigned_only = true },
	{ .name = "trace",
	  .endings = { ".trace.json" },
	  .write = write_trace,
	  .uses_time_axis = true,
	  .unsigned_only = true,
	  .needs_time_axis = true },
	{ .name = "csv", .endings = { ".csv" }, .write = write_csv },
	{ .name = "html", .endings = { ".html", ".htm" }, .write = write_html, .uses_time_axis = true },
	{ .name = "heap",
	  .endings = { ".heap" },
	  .write = write_legacy_heap,
	  .unsigned_only = true,
	  .heap_only = true },
	{ .name = "top-down", .endings = { ".top-down" }, .write = write_top_down },
	{ .name = "bottom-up", .endings = { ".bottom-up" }, .write = write_bottom_up },
};

size_t format_ending_length(const struct format *format, const char *path)
{
	for (size_t i = 0; i < COUNT_OF(format->endings) && format->endings[i]; i++) {
		size_t length = strlen(format->endings[i]);
		if (strlen(path) >= length &&
		    strcasecmp(path + strlen(path) - length, format->endings[i]) == 0)
			return length;
	}
	return 0;
}

static const struct format *ending_in(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (format_ending_length(&formats[i], path))
			return &formats[i];
	return text_starts(path_base(path), "callgrind.out") ? ending_in(".callgrind") : NULL;
}

static char *list_formats(bool as_endings)
{
	char *list = text_copy("");
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		scoped_free char *before = list;
		list = text_format("%s%s%s", before, i ? ", " : "",
				   as_endings ? formats[i].endings[0] : formats[i].name);
	}
	return list;
}

bool format_by_name(const char *name, const struct format **format, struct error *err)
{
	scoped_free char *ending = text_format(".%s", name);
	*format = ending_in(ending);
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (strcasecmp(formats[i].name, name) == 0)
			*format = &formats[i];
	scoped_free char *names = list_formats(false);
	return *format || fail(err, "unknown format '%s'; choose from %s", name, names);
}

bool format_by_file(const char *path, const struct format **format, struct error *err)
{
	*format = ending_in(path);
	scoped_free char *endings = list_formats(true);
	return *format || fail(err, "unknown format for '%s'; add --format, or end the name in one of %s",
			       path, endings);
}
