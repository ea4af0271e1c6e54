/* Quantities as people type and read them. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum unit { UNIT_COUNT, UNIT_NANOSECONDS, UNIT_BYTES };

/* Returned by value, so that several can stand in one printf. */
struct short_text {
	char text[32];
};

struct short_text quantity_text(int64_t value, enum unit unit);
struct short_text percent_text(int64_t part, int64_t whole);

/* "10", "1.5", "500ms", "2m", "1h30m". */
must_check bool duration_parse(const char *text, int64_t *ns, struct error *err);

/* "4096", "512k", "1.5 GiB", "256MB". Every multiple is binary. */
must_check bool size_parse(const char *text, int64_t least, int64_t most, int64_t *bytes, struct error *err);

/* A decimal number from `least` to `most`, which `suffix` may follow in either case. */
must_check bool number_parse(const char *text, const char *suffix, double least, double most, double *value);
must_check bool integer_parse(const char *text, const char *suffix, int least, int most, int *value);
