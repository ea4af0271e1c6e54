#include "push/labels.h"

#include "base/text.h"
#include "profile/profile.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."
#define SERVICE_CHARACTERS KEY_CHARACTERS "-/"

#define KEY_SERVICE "service_name"
#define KEY_HOST "host"
#define KEY_PROFILE "profile"

/* Pyroscope's defaults. Of its 30 labels for a series, it and pidprof use some themselves. */
enum { KEY_LIMIT = 1024, VALUE_LIMIT = 2048, USER_LABEL_LIMIT = 16 };

static const char *value_of(const struct push_labels *labels, const char *key)
{
	vec_each (label, &labels->items)
		if (text_equal(label->key, key))
			return label->value;
	return text_equal(key, KEY_SERVICE) ? labels->service : NULL;
}

static bool check_key(const char *key, struct error *err)
{
	if (!*key || isdigit((unsigned char)*key) || key[strspn(key, KEY_CHARACTERS)] ||
	    strlen(key) > KEY_LIMIT)
		return fail(err,
			    "'%.64s' cannot be a label's key; begin it with a letter, and use letters, "
			    "digits, _ and .",
			    key);
	if (text_starts(key, "__") || text_equal(key, KEY_PROFILE) || text_equal(key, "pyroscope_spy") ||
	    text_equal(key, LABEL_STATE) || text_equal(key, LABEL_GIL))
		return fail(err, "the label %s is reserved; choose another key", key);
	return true;
}

static bool check_value(const char *key, const char *value, struct error *err)
{
	scoped_free char *clean = text_clean(value, strlen(value));
	if (!*value || strlen(value) > VALUE_LIMIT)
		return fail(err, "the label %s needs a value of 1 to %d bytes", key, VALUE_LIMIT);
	if (!text_equal(clean, value))
		return fail(err, "the label %s has a control character, or is not UTF-8; give plain text",
			    key);
	if (strpbrk(value, ",{}"))
		return fail(err,
			    "Pyroscope cannot take a comma or a brace in the label %s; leave it out, and "
			    "give each label its own --label",
			    key);
	if (text_equal(key, KEY_SERVICE) && value[strspn(value, SERVICE_CHARACTERS)])
		return fail(err, "'%s' cannot name a service; use letters, digits, _, ., - and /", value);
	return true;
}

bool push_labels_add(struct push_labels *labels, const char *assignment, struct error *err)
{
	const char *equals = strchr(assignment, '=');
	if (!equals)
		return fail(err, "'%.64s' is no label; give KEY=VALUE", assignment);
	scoped_free char *key = text_trimmed(assignment, (size_t)(equals - assignment));
	scoped_free char *value = text_trimmed(equals + 1, strlen(equals + 1));
	if (!check_key(key, err) || !check_value(key, value, err))
		return false;
	const char *earlier = value_of(labels, key);
	if (earlier)
		return text_equal(earlier, value) || fail(err, "the label %s has two values; give one", key);
	if (text_equal(key, KEY_SERVICE))
		labels->service = text_copy(value);
	else if (labels->items.count == USER_LABEL_LIMIT)
		return fail(err, "there are too many labels; give at most %d", USER_LABEL_LIMIT);
	else
		vec_push(&labels->items, (struct push_label){ text_copy(key), text_copy(value) });
	return true;
}

void push_labels_deinit(struct push_labels *labels)
{
	vec_each (label, &labels->items) {
		free(label->key);
		free(label->value);
	}
	vec_deinit(&labels->items);
	free(labels->service);
}

static void add_encoded(byte_vec *out, const char *text)
{
	for (; *text; text++) {
		char piece[4] = { *text };
		if (!strchr(KEY_CHARACTERS "-", *text))
			snprintf(piece, sizeof piece, "%%%02X", (unsigned char)*text);
		for (const char *c = piece; *c; c++)
			vec_push(out, (uint8_t)*c);
	}
}

/* For text that the user has not chosen, and so cannot be asked to mend. */
static char *made_plain(const char *text)
{
	char *plain = text_copy(*text ? text : "unknown");
	for (char *c = plain; *(c += strspn(c, SERVICE_CHARACTERS));)
		*c = '_';
	return plain;
}

static void add_label(byte_vec *out, const char *key, const char *value)
{
	scoped_free char *pair = text_format("%s=%s,", key, value);
	add_encoded(out, pair);
}

char *push_labels_encode(const struct push_labels *labels, const char *process, const char *profile_kind)
{
	char name[HOST_NAME_MAX + 1] = "";
	gethostname(name, sizeof name - 1);
	scoped_free char *host = made_plain(name);
	scoped_free char *service = made_plain(labels->service ? labels->service : process);
	scoped_free char *last = text_format(KEY_PROFILE "=%s}", profile_kind);
	byte_vec out = { 0 };
	add_encoded(&out, service);
	add_encoded(&out, "{");
	if (!value_of(labels, KEY_HOST))
		add_label(&out, KEY_HOST, host);
	vec_each (label, &labels->items)
		add_label(&out, label->key, label->value);
	add_encoded(&out, last);
	vec_push(&out, 0);
	return (char *)out.items;
}
