#include "base/pattern.h"

#include "base/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <ctype.h>
#include <pcre2.h>
#include <wchar.h>

/* For one text. The steps take about half a second. */
enum { STEP_LIMIT = 50000000, DEPTH_LIMIT = 1000000, HEAP_LIMIT_KIB = 64 << 10 };

/* PCRE2 refuses a few of POSIX's forms and means something else by others, so those are rewritten. */
struct rewriter {
	const char *at;
	enum pattern_dialect dialect;
	VEC(char) out;
};

static void put(struct rewriter *r, const char *text)
{
	while (*text)
		vec_push(&r->out, *text++);
}

static void copy(struct rewriter *r, size_t bytes)
{
	for (; bytes && *r->at; bytes--)
		vec_push(&r->out, *r->at++);
}

static bool replace(struct rewriter *r, const char *old, const char *new)
{
	if (!text_starts(r->at, old))
		return false;
	r->at += strlen(old);
	put(r, new);
	return true;
}

/* Names are valid UTF-8 and printable, so a byte that is not UTF-8 becomes a character that none has. */
static void copy_character(struct rewriter *r)
{
	size_t bytes = mbrlen(r->at, MB_CUR_MAX, &(mbstate_t){ 0 });
	if (bytes <= MB_CUR_MAX) {
		copy(r, bytes);
	} else {
		put(r, "\\x{10ffff}");
		r->at++;
	}
}

static void copy_literal(struct rewriter *r)
{
	put(r, ispunct((unsigned char)*r->at) ? "\\" : "");
	copy_character(r);
}

static void copy_through(struct rewriter *r, const char *end)
{
	const char *found = strstr(r->at, end);
	copy(r, found ? (size_t)(found - r->at) + strlen(end) : SIZE_MAX);
}

static void copy_escape(struct rewriter *r)
{
	char kind = r->at[1];
	if (kind == 'Q') {
		copy_through(r, "\\E");
	} else if (kind && strchr("xopP", kind) && r->at[2] == '{') {
		copy_through(r, "}");
	} else if (!kind || isalnum((unsigned char)kind)) {
		copy(r, kind == 'x' ? 2 + MIN(strspn(r->at + 2, "0123456789abcdefABCDEF"), 2) : 2);
	} else {
		r->at++;
		copy_literal(r);
	}
}

/* To POSIX a backslash in brackets is itself. Options make an exception for escapes that grep lacks, as \d.
 */
static bool escapes_in_brackets(const struct rewriter *r)
{
	return *r->at == '\\' && (r->dialect == PATTERN_POLICY ||
				  (isalnum((unsigned char)r->at[1]) && !strchr("wWsSbB", r->at[1])));
}

static void copy_brackets(struct rewriter *r)
{
	copy(r, r->at[1] == '^' ? 2 : 1);
	for (const char *first = r->at; *r->at && (*r->at != ']' || r->at == first);) {
		const char *c = r->at;
		if (text_starts(c, "[:")) {
			copy_through(r, ":]");
		} else if (*c == '[' && (c[1] == '.' || c[1] == '=') && c[2] && c[3] == c[1] && c[4] == ']') {
			r->at += 2;
			copy_literal(r);
			r->at += 2;
		} else if (escapes_in_brackets(r)) {
			copy_escape(r);
		} else if (!replace(r, "-", "-") && !replace(r, "\\\\", "\\\\\\\\")) {
			copy_literal(r);
		}
	}
	copy(r, 1);
}

static void copy_atom(struct rewriter *r)
{
	if (r->dialect == PATTERN_OPTION && (replace(r, "\\<", "\\b(?=\\w)") || replace(r, "\\`", "\\A") ||
					     replace(r, "\\>", "\\b(?<=\\w)") || replace(r, "\\'", "\\z")))
		return;
	if (*r->at == '\\')
		copy_escape(r);
	else if (*r->at == '[')
		copy_brackets(r);
	else if (!replace(r, ")", "\\)"))
		copy_character(r);
}

/* The length of the *, +, ? or {m,n} that starts the text, or 0. */
static size_t repeat_length(const char *text)
{
	size_t bounds = *text == '{' ? strspn(text + 1, "0123456789,") : 0;
	return bounds && text[bounds + 1] == '}' ? bounds + 2 : *text && strchr("*+?", *text);
}

/* In POSIX a second repeat applies to the first; PCRE2 would take it to mean possessive or lazy. */
static void copy_repeats(struct rewriter *r, size_t atom)
{
	bool is_first = true;
	for (size_t length; (length = repeat_length(r->at)); is_first = false) {
		if (!is_first && length == 1 && vec_last(&r->out) != '}') {
			/* Nested, they would backtrack without end. Two that differ allow any number. */
			if (vec_last(&r->out) != *r->at++)
				vec_last(&r->out) = '*';
		} else {
			if (!is_first) {
				put(r, "(?:)");
				char *start = r->out.items + atom;
				memmove(start + 3, start, r->out.count - 4 - atom);
				memcpy(start, (char[]){ '(', '?', ':' }, 3);
			}
			copy(r, replace(r, "{,", "{0,") ? length - 2 : length);
		}
		/* Laziness changes which match is found, not whether there is one. */
		if (r->dialect == PATTERN_POLICY)
			replace(r, "?", "");
	}
}

/* Each alternative is put after `lead`. */
static void rewrite(struct rewriter *r, const char *lead)
{
	scoped_vec VEC(size_t) open_groups = { 0 };
	bool is_rigid = true; /* so far this alternative has only single characters and gaps */
	put(r, lead);
	while (*r->at) {
		size_t atom = r->out.count;
		if (replace(r, "(?", "(?") || replace(r, "(", "(")) {
			vec_push(&open_groups, atom);
			is_rigid = false;
		} else if (replace(r, "|", "|")) {
			is_rigid = !open_groups.count;
			put(r, is_rigid ? lead : "");
		} else if (is_rigid && (text_starts(r->at, ".*") || text_starts(r->at, ".+")) &&
			   !repeat_length(r->at + 2)) {
			/* The earliest match before a gap is the best, so a.*b.*c need not try them all. */
			put(r, "(*THEN)");
			copy(r, 2);
			put(r, *r->at ? "?" : "");
		} else {
			if (open_groups.count && replace(r, ")", ")"))
				atom = open_groups.items[--open_groups.count];
			else
				copy_atom(r);
			is_rigid = is_rigid && !repeat_length(r->at);
			copy_repeats(r, atom);
		}
	}
}

/* Nearly every rule of a policy is .*NAME.*, and a search for NAME is far faster. */
static bool is_search(const char *text)
{
	size_t length = strlen(text);
	return length > 4 && text_starts(text, ".*") && text_ends(text, ".*") && !strchr(text, '|') &&
	       text[length - 3] != '\\' && !repeat_length(text + 2);
}

static pcre2_code *compile(const char *text, enum pattern_dialect dialect, int *status)
{
	bool trims = dialect == PATTERN_POLICY && is_search(text);
	scoped_free char *core =
		trims ? text_format("%.*s", (int)strlen(text) - 4, text + 2) : text_copy(text);
	bool is_whole = dialect == PATTERN_POLICY && !trims;
	/* PCRE2's own search counts its steps afresh at each start, which bounds nothing if there are
	 * repeats. */
	bool skips_by_itself = !is_whole && strpbrk(core, "*+?{");
	struct rewriter r = { .at = core, .dialect = dialect };
	rewrite(&r, skips_by_itself ? ".*?" : "");
	vec_push(&r.out, '\0');
	scoped_free char *rewritten = r.out.items;
	return pcre2_compile((PCRE2_SPTR)rewritten, PCRE2_ZERO_TERMINATED,
			     PCRE2_MATCH_INVALID_UTF | PCRE2_UTF | PCRE2_UCP | PCRE2_DOTALL |
				     PCRE2_DOLLAR_ENDONLY | (is_whole ? PCRE2_ENDANCHORED : 0) |
				     (is_whole || skips_by_itself ? PCRE2_ANCHORED : 0),
			     status, &(PCRE2_SIZE){ 0 }, NULL);
}

bool pattern_add(struct pattern *pattern, const char *text, enum pattern_dialect dialect, struct error *err)
{
	int status;
	pcre2_code *code = compile(text, dialect, &status);
	if (!code) {
		PCRE2_UCHAR cause[128];
		pcre2_get_error_message(status, cause, sizeof cause);
		return fail(
			err,
			"'%.500s' is not a valid regular expression: %s; put a backslash before a character "
			"that is meant literally",
			text, cause);
	}
	vec_push(&pattern->alternatives, code);
	scoped_free char *before = pattern->text;
	pattern->text = before ? text_format("%s|%s", before, text) : text_copy(text);
	pattern->dialect = dialect;
	return true;
}

void pattern_deinit(struct pattern *pattern)
{
	vec_each (code, &pattern->alternatives)
		pcre2_code_free(*code);
	vec_deinit(&pattern->alternatives);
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

static int match_within_limits(const pcre2_code *code, const char *text)
{
	pcre2_match_context *limits = pcre2_match_context_create(NULL);
	pcre2_match_data *match = pcre2_match_data_create(1, NULL);
	if (!limits || !match)
		out_of_memory();
	pcre2_set_match_limit(limits, STEP_LIMIT);
	pcre2_set_depth_limit(limits, DEPTH_LIMIT);
	pcre2_set_heap_limit(limits, HEAP_LIMIT_KIB);
	int status = pcre2_match(code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0, match, limits);
	pcre2_match_data_free(match);
	pcre2_match_context_free(limits);
	return status;
}

bool pattern_match(const struct pattern *pattern, const char *text, bool *matches, struct error *err)
{
	*matches = pattern->dialect == PATTERN_OPTION && *text && pattern_lists(pattern, text);
	for (size_t i = 0; i < pattern->alternatives.count && !*matches; i++) {
		int status = match_within_limits(pattern->alternatives.items[i], text);
		if (status < 0 && status != PCRE2_ERROR_NOMATCH)
			return fail(err,
				    "the pattern '%.500s' is too costly to match against '%.*s'; simplify "
				    "it, above "
				    "all where one repeat is inside another",
				    pattern->text, (int)text_prefix_bytes(text, 60), text);
		*matches = status >= 0;
	}
	return true;
}
