#include "profile/pattern.h"

#include "base/alloc.h"

#include <ctype.h>
#include <string.h>

/* regcomp accepts these and means something else by them than Perl, Python and Go do. */
static const char *foreign_syntax(const char *text)
{
	for (const char *c = text; *c; c++) {
		if (c[0] == '(' && c[1] == '?')
			return "(?...) groups are not POSIX; use plain parentheses";
		if (c[0] != '\\' || !c[1])
			continue;
		c++;
		if (*c == 'd' || *c == 'D')
			return "\\d is not POSIX; write [0-9]";
		if (isalnum((unsigned char)*c) && !strchr("wWsSbB", *c))
			return "it has a backslash escape that POSIX lacks; write the character itself";
	}
	return NULL;
}

bool pattern_add(struct pattern *pattern, const char *text, struct error *err)
{
	char cause[128];
	regex_t regex;
	scoped_free char *whole = pattern->text ? text_format("%s|%s", pattern->text, text) : text_copy(text);
	const char *foreign = foreign_syntax(text);
	int status = foreign ? 0 : regcomp(&regex, whole, REG_EXTENDED | REG_NOSUB);
	if (status)
		regerror(status, &regex, cause, sizeof cause);
	if (foreign || status)
		return fail(err, "'%s' is not a valid regular expression: %s%s", text,
			    foreign ? foreign : cause,
			    foreign ? "" : "; put a backslash before a character that is meant literally");
	pattern_deinit(pattern);
	*pattern = (struct pattern){ text_copy(whole), regex };
	return true;
}

void pattern_deinit(struct pattern *pattern)
{
	if (pattern->text)
		regfree(&pattern->regex);
	free(pattern->text);
	pattern->text = NULL;
}

bool pattern_lists(const struct pattern *pattern, const char *text)
{
	size_t length = strlen(text);
	for (const char *at = pattern->text; at; at = strchr(at, '|'), at = at ? at + 1 : NULL)
		if (strncmp(at, text, length) == 0 && (!at[length] || at[length] == '|'))
			return true;
	return false;
}

bool pattern_matches(const struct pattern *pattern, const char *text)
{
	return pattern->text &&
	       (regexec(&pattern->regex, text, 0, NULL, 0) == 0 || (*text && pattern_lists(pattern, text)));
}
