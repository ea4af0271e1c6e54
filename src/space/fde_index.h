/* Finding a function, and its entry in .eh_frame, by address. Works in stripped modules. */
#pragma once

#include "space/module.h"

/* Indexes a module that has no .eh_frame_hdr, as gcc -static makes them. */
void fde_index_build(struct module *module);

must_check bool fde_index_find(const struct module *module, uint64_t address, struct fde_place *place);

/* Where the function that was found ends. */
uint64_t fde_index_end(const struct module *module, const struct fde_place *place);
