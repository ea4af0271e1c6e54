/* Where a command's results go: checked before the work, and written after it. */
#pragma once

#include "cli/options.h"

struct output {
	char *path; /* NULL for standard output */
	const struct format *format;
};

struct outputs {
	const struct output_options *options;
	VEC(struct output) named;
	char *prefix; /* of the default files' names; NULL if there are none */
};

/* Exits on bad usage. `shape` has the columns that the profile will have. */
void outputs_init(struct outputs *outputs, const struct output_options *options, const struct profile *shape);
void outputs_deinit(struct outputs *outputs);
#define scoped_outputs scoped(outputs_deinit) struct outputs

/* With no output named, results go to files named after the target, and their top is printed. */
void outputs_default_to_files(struct outputs *outputs, const char *name, pid_t pid);

must_check bool outputs_check(const struct outputs *outputs, bool has_default_files, struct error *err);

/* Writes all that it can, and says what it wrote and what failed. */
must_check bool outputs_write(struct outputs *outputs, const struct profile *profile);

must_check bool flush_standard_output(struct error *err);
