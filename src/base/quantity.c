#include "base/quantity.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static struct short_text scaled_text(double value, double step, const char *const *names)
{
	bool whole = true;
	for (; names[1] && fabs(value) >= 999.5; names++, whole = false)
		value /= step;
	int decimals = whole || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
	struct short_text out;
	snprintf(out.text, sizeof out.text, "%.*f %s", decimals, value, *names);
	return out;
}

struct short_text quantity_text(int64_t value, enum unit unit)
{
	static const char *const times[] = { "ns", "us", "ms", "s", NULL };
	static const char *const sizes[] = { "B", "KiB", "MiB", "GiB", "TiB", NULL };
	if (value && unit == UNIT_NANOSECONDS)
		return scaled_text((double)value, 1000, times);
	if (value && unit == UNIT_BYTES)
		return scaled_text((double)value, 1024, sizes);
	struct short_text out;
	snprintf(out.text, sizeof out.text, "%" PRId64, value);
	return out;
}

struct short_text percent_text(int64_t part, int64_t whole)
{
	struct short_text out = { "-" };
	if (whole)
		snprintf(out.text, sizeof out.text, "%.1f%%", 100 * (double)part / fabs((double)whole));
	return out;
}

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

/* Digits and a point only: strtod alone would take "nan", "0x10" and "1e3". */
static bool take_decimal(const char **text, double *value)
{
	const char *start = skip_spaces(*text);
	char *end;
	*value = strtod(start, &end);
	*text = skip_spaces(end);
	return end > start && end == start + strspn(start, "0123456789.");
}

static int64_t take_time_unit(const char **text)
{
	static const struct {
		const char *names;
		int64_t ns;
	} units[] = {
		{ " ms msec msecs millisecond milliseconds ", MILLISECOND },
		{ " s sec secs second seconds ", SECOND },
		{ " m min mins minute minutes ", 60 * SECOND },
		{ " h hr hrs hour hours ", 3600 * SECOND },
		{ " d day days ", 86400 * SECOND },
	};
	int length = 0;
	while (isalpha((unsigned char)(*text)[length]))
		length++;
	scoped_free char *word = text_format(" %.*s ", length, *text);
	*text = skip_spaces(*text + length);
	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (strcasestr(units[i].names, word))
			return units[i].ns;
	return 0;
}

bool duration_parse(const char *text, int64_t *ns, struct error *err)
{
	double total = 0;
	const char *at = text;
	do {
		double number;
		bool first = at == text, is_number = take_decimal(&at, &number);
		int64_t unit = first && !*at ? SECOND : take_time_unit(&at);
		if (!is_number || !unit)
			return fail(err,
				    "'%s' is not a duration; write it like 10, 1.5, 500ms, 30s, 2m or 1h",
				    text);
		total += number * (double)unit;
	} while (*at);
	if (total < MILLISECOND || total > 366. * 86400 * SECOND)
		return fail(err, "the duration '%s' is out of range; give one from 1ms to 366d", text);
	*ns = llround(total);
	return true;
}

bool size_parse(const char *text, int64_t least, int64_t most, int64_t *bytes, struct error *err)
{
	static const char multiples[] = "kmgt";
	double number;
	const char *at = text;
	bool is_number = take_decimal(&at, &number);
	const char *multiple = *at ? strchr(multiples, tolower((unsigned char)*at)) : NULL;
	if (multiple) {
		number *= pow(1024, (double)(multiple - multiples + 1));
		at += 1 + (tolower((unsigned char)at[1]) == 'i');
	}
	if (!is_number || *skip_spaces(at + (tolower((unsigned char)*at) == 'b')))
		return fail(err, "'%s' is not a size; write it like 4096, 512K or 1.5G", text);
	if (number < (double)least || number > (double)most)
		return fail(err, "the size '%s' is out of range; give one from %s to %s", text,
			    quantity_text(least, UNIT_BYTES).text, quantity_text(most, UNIT_BYTES).text);
	*bytes = llround(number);
	return true;
}

bool number_parse(const char *text, const char *suffix, double least, double most, double *value)
{
	if (!take_decimal(&text, value))
		return false;
	if (strncasecmp(text, suffix, strlen(suffix)) == 0)
		text = skip_spaces(text + strlen(suffix));
	return !*text && *value >= least && *value <= most;
}

bool integer_parse(const char *text, const char *suffix, int least, int most, int *value)
{
	double number;
	/* "1.000" is one to some people and a thousand to others. */
	if (strchr(text, '.') || !number_parse(text, suffix, least, most, &number))
		return false;
	*value = (int)number;
	return true;
}
