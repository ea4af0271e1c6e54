/* The names of the steps in a reference path, such as "Shop.basket" and "dict['urgent']". */
#pragma once

#include "census/python/referents.h"

struct steps {
	struct reader *reader;
	struct table *texts;
	struct table recent;
};

void steps_init(struct steps *steps, struct reader *reader, struct table *texts);
void steps_deinit(struct steps *steps);

/* The id in `texts` of the step through one of `holder`'s links. */
uint32_t steps_name(struct steps *steps, const struct python_type *holder, struct link link);

/* For a LINK_LOCAL: "local NAME in f()", to be freed; or NULL. */
char *local_text(struct reader *reader, struct link link);
