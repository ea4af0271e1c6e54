/* A series of profiles on standard output: each one's change, and at the end what grew all along. */
#pragma once

#include "cli/output/outputs.h"

struct trend {
	const struct output_options *options;
	struct profile previous;
	int profiles;
	struct table history; /* a name -> struct history */
	enum unit unit;
};

must_check bool trend_init(struct trend *trend, const struct outputs *outputs, struct error *err);
void trend_deinit(struct trend *trend);

/* Prints the first profile, or a later one's change. Exchanges it for the one before. */
must_check bool trend_add(struct trend *trend, struct profile *profile);
must_check bool trend_conclude(const struct trend *trend);
