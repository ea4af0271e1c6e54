/* What Pyroscope's /ingest takes as its name parameter: service{key=value,...}. It has no way to quote. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct push_label {
	char *key, *value;
};

/* Start it zeroed. */
struct push_labels {
	char *service; /* or NULL */
	VEC(struct push_label) items;
};

/* From a user's KEY=VALUE. The key service_name sets the service. */
must_check bool push_labels_add(struct push_labels *labels, const char *assignment, struct error *err);
void push_labels_deinit(struct push_labels *labels);

/* To be freed: the parameter, encoded for a URL. `process` names the service if the labels do not. */
char *push_labels_encode(const struct push_labels *labels, const char *process, const char *profile_kind);
