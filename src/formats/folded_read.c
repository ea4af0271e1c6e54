#include "formats/folded_read.h"

#include "formats/pprof.h"
#include "profile/merge.h"

#include <ctype.h>
#include <math.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { NUMBER_LIMIT_BYTES = 64 };

/* A profile's values are whole numbers, so fractions are counted in a smaller unit. */
static const struct scale {
	const char *column;
	long double factor;
} scales[] = { { "weight", 1 }, { "thousandths", 1e3L }, { "millionths", 1e6L } };

struct piece {
	const char *start, *end;
};

struct reader {
	struct piece rest, line;
	size_t number; /* of the line */
};

static size_t length_of(struct piece piece)
{
	return (size_t)(piece.end - piece.start);
}

static struct piece trimmed(struct piece piece)
{
	while (piece.start < piece.end && isspace((unsigned char)*piece.start))
		piece.start++;
	while (piece.start < piece.end && isspace((unsigned char)piece.end[-1]))
		piece.end--;
	return piece;
}

static bool skip(struct piece *piece, const char *start)
{
	bool found = length_of(*piece) >= strlen(start) && memcmp(piece->start, start, strlen(start)) == 0;
	piece->start += found ? strlen(start) : 0;
	return found;
}

static struct piece take_until(struct piece *rest, char separator)
{
	const char *found = memchr(rest->start, separator, length_of(*rest));
	struct piece taken = { rest->start, found ? found : rest->end };
	rest->start = found ? found + 1 : rest->end;
	return taken;
}

static struct reader reader_of(const uint8_t *bytes, size_t size)
{
	return (struct reader){ .rest = { (const char *)bytes, (const char *)bytes + size } };
}

/* A line ends in LF, CRLF or CR. */
static struct piece take_line(struct piece *rest)
{
	struct piece line = { rest->start, rest->start };
	while (line.end < rest->end && *line.end != '\n' && *line.end != '\r')
		line.end++;
	rest->start = line.end;
	skip(rest, "\r");
	skip(rest, "\n");
	return line;
}

/* Leaves the stack in `line`. */
static bool take_weight(struct piece *line, long double *weight)
{
	struct piece word = { line->end, line->end };
	while (word.start > line->start && !isblank((unsigned char)word.start[-1]))
		word.start--;
	char text[NUMBER_LIMIT_BYTES] = "", *end;
	if (!length_of(word) || length_of(word) >= sizeof text)
		return false;
	memcpy(text, word.start, length_of(word));
	*weight = strtold(text, &end);
	*line = trimmed((struct piece){ line->start, word.start });
	return strspn(text, "0123456789.eE+-") == length_of(word) && !*end;
}

/* Files that were joined with cat may have a byte order mark on any line. */
static bool next_line(struct reader *reader)
{
	while (length_of(reader->rest)) {
		reader->number++;
		reader->line = take_line(&reader->rest);
		skip(&reader->line, BYTE_ORDER_MARK);
		bool is_comment = skip(&reader->line, "# ");
		reader->line = trimmed(reader->line);
		/* A name may begin with # too, but then its line has a weight. */
		struct piece copy = reader->line;
		is_comment |= skip(&copy, "#") && !take_weight(&copy, &(long double){ 0 });
		if (!is_comment && length_of(reader->line))
			return true;
	}
	return false;
}

bool folded_is_likely(const uint8_t *bytes, size_t size)
{
	struct reader reader = reader_of(bytes, size);
	/* Every profile.proto has a NUL: the length of its first string. */
	if (!size || memchr(bytes, 0, size) || !next_line(&reader))
		return false;
	struct piece first = reader.line;
	if (take_weight(&reader.line, &(long double){ 0 }))
		return length_of(reader.line) || next_line(&reader);
	/* A stack whose weight is badly written, such as 1,000. */
	return memchr(first.start, ';', length_of(first)) && isdigit((unsigned char)first.end[-1]);
}

static bool is_whole(long double value)
{
	return fabsl(value - roundl(value)) <= value * 1e-15L;
}

/* Checks every line, and finds the largest unit in which all weights are whole. */
static bool survey(struct reader reader, struct profile *profile, const struct scale **scale,
		   struct error *err)
{
	const struct scale *finest = &scales[COUNT_OF(scales) - 1];
	long double sum = 0, weight;
	bool has_pairs = true, has_callers = memchr(reader.rest.start, ';', length_of(reader.rest)),
	     rounds = false;
	for (*scale = scales; next_line(&reader); sum += weight) {
		if (!take_weight(&reader.line, &weight))
			return fail(
				err,
				"line %zu of its folded stacks does not end in a weight; mend or delete it",
				reader.number);
		if (weight < 0)
			return fail(err,
				    "line %zu has a negative weight; give the profiles that this difference "
				    "was made from, one of them with --base",
				    reader.number);
		while (*scale < finest && !is_whole(weight * (*scale)->factor))
			++*scale;
		rounds |= !is_whole(weight * (*scale)->factor);
		has_pairs = has_pairs && take_weight(&reader.line, &(long double){ 0 });
	}
	/* Half the limit leaves room for rounding. */
	if (2 * sum * (*scale)->factor > (long double)VALUE_SUM_LIMIT)
		return fail(err, "its weights are too large to add up; divide them");
	profile_add_note(profile, "folded stacks do not say what their weights measure");
	if (*scale != scales)
		profile_add_note(profile, "some weights have fractions, so all are %s in %s",
				 rounds ? "rounded, and counted" : "counted", (*scale)->column);
	if (has_pairs && has_callers)
		profile_add_note(profile,
				 "each line ends in two numbers, as from difffolded.pl; only the last is "
				 "its weight, so compare the two files with --base instead");
	return true;
}

bool folded_decode(struct profile *profile, const uint8_t *bytes, size_t size, struct error *err)
{
	struct reader reader = reader_of(bytes, size);
	const struct scale *scale;
	if (!survey(reader, profile, &scale, err))
		return false;
	profile_add_column(profile, scale->column, "count");
	scoped_vec id_vec stack = { 0 };
	for (long double weight; next_line(&reader) && take_weight(&reader.line, &weight);) {
		for (stack.count = 0; length_of(reader.line);) {
			struct piece name = trimmed(take_until(&reader.line, ';'));
			if (!length_of(name))
				continue;
			struct function function = { .name = profile_add_bytes(
							     profile, name.start,
							     MIN(length_of(name), TEXT_LIMIT_BYTES)) };
			struct frame frame = { .function = profile_add_function(profile, function) };
			vec_push(&stack, profile_add_frame(profile, frame));
		}
		struct sample sample = { .stack = profile_add_stack(profile, stack.items, stack.count) };
		int64_t values[COLUMN_LIMIT] = { llroundl(weight * scale->factor) };
		profile_add_sample(profile, sample, values);
	}
	return true;
}
