#include "formats/format.h"

#include "base/text.h"

static const struct format formats[] = {
	{ .name = "stats", .endings = { ".stats", ".txt" }, .write = write_stats },
	{ .name = "dot", .endings = { ".dot" }, .write = write_dot },
	{ .name = "svg", .endings = { ".svg" }, .write = write_svg, .program = "dot" },
	{ .name = "png", .endings = { ".png" }, .write = write_png, .binary = true, .program = "dot" },
	{ .name = "pdf", .endings = { ".pdf" }, .write = write_pdf, .binary = true, .program = "dot" },
	{ .name = "folded", .endings = { ".folded" }, .write = write_folded },
};

static const struct format *ending_in(const char *path)
{
	size_t length = strlen(path);
	for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
		for (size_t i = 0; i < COUNT_OF(format->endings) && format->endings[i]; i++)
			if (length >= strlen(format->endings[i]) &&
			    strcasecmp(path + length - strlen(format->endings[i]), format->endings[i]) == 0)
				return format;
	return NULL;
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
