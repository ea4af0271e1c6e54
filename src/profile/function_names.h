/* Which frames of a profile are one function, and names that tell different functions apart. */
#pragma once

#include "profile/profile.h"

struct named_function {
	const char *plain;         /* the name that the profile holds */
	const char *name;          /* that, with a place if another function has it too */
	const char *module, *file; /* "" if unknown */
	const char *short_file;    /* as much of the file's path as tells it from its namesakes' */
	uint32_t start_line;
	bool is_python;
	bool shows_module; /* in its name */
};

struct function_names {
	VEC(struct named_function) functions;
	uint32_t *by_frame;
	struct table texts;
};

/* The names depend on the whole profile, so no filter changes them. The profile must outlive them. */
void function_names_init(struct function_names *names, const struct profile *profile);
void function_names_deinit(struct function_names *names);

/* To be freed: "name (file:line)". */
char *function_name_at_line(const struct named_function *function, uint32_t line);

/* How much of a Python frame's name is left without the file that it shows. */
size_t python_bare_length(const char *name, const char *file);
