#include "symbols/cython_source.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>

enum {
	SOURCE_LIMIT_BYTES = 64 << 20,
	LINE_LIMIT_BYTES = 4096,
	INSTALL_SLACK_SECONDS = 2, /* a package's files are unpacked in any order */
};

static char *read_if_current(const struct module *module, const char *path)
{
	scoped_fd fd = *path == '/' && module->root ? file_open_regular(module->root->fd, path) : -1;
	struct stat file;
	byte_vec text = { 0 };
	if (fd >= 0 && fstat(fd, &file) == 0 &&
	    file.st_mtime - INSTALL_SLACK_SECONDS <= module->file.st_mtime &&
	    fd_read_all(fd, SOURCE_LIMIT_BYTES, &text))
		return (char *)text.items;
	vec_deinit(&text);
	return NULL;
}

static char *definition_key(const char *function, size_t length, int c_line)
{
	return text_format("%d %.*s", c_line, (int)length, function);
}

/* A comment opens with the file's name in quotes, a colon and the line. */
static void note_comment(struct cython_source *source, const char *line, int c_line)
{
	static const char opening[] = "/* \"";
	line += strspn(line, " ");
	if (!text_starts(line, opening))
		return;
	const char *file = line + strlen(opening), *end = strchr(file, '"');
	if (!end || end[1] != ':' || !isdigit((unsigned char)end[2]))
		return;
	const char *kept =
		table_key(&source->files, table_intern(&source->files, file, (size_t)(end - file)));
	int number = (int)MIN(strtoul(end + 2, NULL, 10), INT32_MAX);
	vec_push(&source->comments, (struct cython_comment){ (uint64_t)c_line, { kept, number } });
}

static void note_definition(struct cython_source *source, const char *line, int c_line)
{
	if (!isalpha((unsigned char)*line) && *line != '_')
		return;
	/* The result's type may have the prefix too. */
	for (const char *name = line; (name = strstr(name, "__pyx_"));) {
		size_t length = strcspn(name, " *(");
		if (name[length] == '(') {
			scoped_free char *key = definition_key(name, length, c_line);
			table_intern(&source->definitions, key, strlen(key));
			return;
		}
		name += length;
	}
}

void cython_source_init(struct cython_source *source, const struct module *module, const char *path)
{
	*source = (struct cython_source){ 0 };
	scoped_free char *beside = text_format("%.*s%s", (int)(path_base(module->path) - module->path),
					       module->path, path_base(path));
	scoped_free char *text = read_if_current(module, path);
	if (!text)
		text = read_if_current(module, beside);
	int c_line = 1;
	for (char *rest = text, *line; (line = strsep(&rest, "\n")); c_line++) {
		line[strnlen(line, LINE_LIMIT_BYTES)] = 0;
		note_comment(source, line, c_line);
		note_definition(source, line, c_line);
	}
}

void cython_source_deinit(struct cython_source *source)
{
	vec_deinit(&source->comments);
	table_deinit(&source->files);
	table_deinit(&source->definitions);
}

bool cython_source_defines(const struct cython_source *source, const char *function, int c_line)
{
	scoped_free char *key = definition_key(function, strlen(function), c_line);
	return table_find(&source->definitions, key, strlen(key)) != NO_ID;
}

struct cython_place cython_source_place(const struct cython_source *source, int c_line)
{
	size_t before = count_at_most(source->comments.items, source->comments.count,
				      sizeof *source->comments.items, (uint64_t)MAX(c_line, 0));
	return before ? source->comments.items[before - 1].place : (struct cython_place){ 0 };
}
