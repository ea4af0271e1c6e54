#include "runtimes/python/number.h"

#include "base/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { DIGIT_LIMIT = 34, DECIMAL_LIMIT = 10 * DIGIT_LIMIT };

struct magnitude {
	uint64_t count;
	unsigned digit_bits;
	bool negative;
	uint32_t digits[DIGIT_LIMIT]; /* the least significant first; only the top one if there are more */
};

static bool read_magnitude(struct reader *reader, uint64_t object, struct magnitude *number)
{
	enum { SIGN_MASK = 3, SIGN_NEGATIVE = 2, FLAG_BITS = 3 };
	const struct layout *layout = reader->layout;
	uint64_t size, width = read_word(reader, reader->symbols[SYMBOL_LONG_TYPE], layout->type_item_size);
	if ((width != 2 && width != 4) ||
	    !reader->read(reader, at_offset(object, layout->object_length), &size, sizeof size))
		return false;
	*number = (struct magnitude){ .digit_bits = width == 2 ? 15 : 30 };
	number->negative = layout->version >= 312 ? (size & SIGN_MASK) == SIGN_NEGATIVE : size >> 63;
	number->count = layout->version >= 312 ? size >> FLAG_BITS : number->negative ? -size : size;
	uint64_t first = number->count > DIGIT_LIMIT ? number->count - 1 : 0;
	for (uint64_t i = first; i < number->count; i++) {
		uint32_t *digit = &number->digits[i - first];
		if (!reader->read(reader, at_offset(object, layout->long_digits) + i * width, digit, width) ||
		    *digit >> number->digit_bits || (i + 1 == number->count && !*digit))
			return false;
	}
	return true;
}

/* Returns the remainder. */
static unsigned divide_by_ten(struct magnitude *number)
{
	uint64_t rest = 0;
	for (uint64_t i = number->count; i--; rest %= 10) {
		rest = rest << number->digit_bits | number->digits[i];
		number->digits[i] = (uint32_t)(rest / 10);
	}
	if (number->count && !number->digits[number->count - 1])
		number->count--;
	return (unsigned)rest;
}

char *long_text(struct reader *reader, uint64_t object)
{
	struct magnitude number;
	if (!read_magnitude(reader, object, &number))
		return NULL;
	if (number.count > DIGIT_LIMIT)
		return text_format("<%sint of %" PRIu64 " bits>", number.negative ? "negative " : "",
				   (number.count - 1) * number.digit_bits + 32 -
					   (unsigned)__builtin_clz(number.digits[0]));
	char text[DECIMAL_LIMIT] = "", *start = text + sizeof text - 1;
	do
		*--start = (char)('0' + divide_by_ten(&number));
	while (number.count);
	return text_format("%s%s", number.negative ? "-" : "", start);
}

uint64_t integer_bits(struct types *types, uint64_t object)
{
	struct reader *reader = types->reader;
	const struct python_type *type = types_of_object(types, object);
	if (type && reader->layout->version == 207 && text_equal(type->name, "int"))
		return read_word(reader, object, reader->layout->object_length);
	struct magnitude number;
	if (!type || type->shape != SHAPE_INT || !read_magnitude(reader, object, &number) ||
	    number.count > DIGIT_LIMIT)
		return 0;
	uint64_t bits = 0;
	for (uint64_t i = number.count; i--;)
		bits = bits << number.digit_bits | number.digits[i];
	return number.negative ? -bits : bits;
}

/* The value is `digits` times ten to the power of `scale`. */
struct decimal {
	uint64_t digits;
	int scale;
};

static bool reads_back(struct decimal decimal, double value)
{
	char text[48];
	snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.digits, decimal.scale);
	return strtod(text, NULL) == value;
}

static struct decimal shortest_decimal(double value)
{
	for (int places = 0;; places++) {
		char text[48], *at = text;
		struct decimal decimal = { 0 };
		snprintf(text, sizeof text, "%.*e", places, value);
		for (; *at != 'e'; at++)
			if (*at >= '0' && *at <= '9')
				decimal.digits = decimal.digits * 10 + (uint64_t)(*at - '0');
		decimal.scale = (int)strtol(at + 1, NULL, 10) - places;
		if (places + 1 == DBL_DECIMAL_DIG || reads_back(decimal, value))
			return decimal;
		/* Above a power of two the gap is twice as wide, so rounding up may do where the nearest does
		 * not. */
		decimal.digits++;
		if (reads_back(decimal, value))
			return decimal;
	}
}

char *float_text(double value)
{
	static const char zeros[] = "0000000000000000";
	const char *sign = signbit(value) ? "-" : "";
	if (!isfinite(value))
		return isnan(value) ? text_copy("nan") : text_format("%sinf", sign);
	struct decimal decimal = shortest_decimal(*sign ? -value : value);
	char digits[24];
	int count = snprintf(digits, sizeof digits, "%" PRIu64, decimal.digits),
	    point = count + decimal.scale;
	if (point < -3 || point > 16)
		return text_format("%s%c%s%se%+03d", sign, *digits, count > 1 ? "." : "", digits + 1,
				   point - 1);
	if (point <= 0)
		return text_format("%s0.%.*s%s", sign, -point, zeros, digits);
	if (point >= count)
		return text_format("%s%s%.*s.0", sign, digits, point - count, zeros);
	return text_format("%s%.*s.%s", sign, point, digits, digits + point);
}
