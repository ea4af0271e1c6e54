/* A core file, from the kernel or from gcore. All of it is untrusted. */
#pragma once

#include "space/core_maps.h"

struct core {
	struct core_file file;
	struct core_process process;
	struct core_maps maps;
	VEC(char *) notes; /* for the user: what is lacking, and why */
};

/* Both open no other file. Call core_deinit in any case. The second takes over `fd`. */
must_check bool core_open(struct core *core, const char *path, struct error *err);
must_check bool core_init(struct core *core, int fd, struct error *err);
void core_deinit(struct core *core);
#define scoped_core scoped(core_deinit) struct core

void core_add_note(struct core *core, const char *format, ...) printf_like(2);
