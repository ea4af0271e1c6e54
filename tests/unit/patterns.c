#include "unit.h"

#include "base/pattern.h"
#include "base/random.h"

#include <regex.h>
#include <string.h>

static void assert_match(const char *text, enum pattern_dialect dialect, const char *name, bool expected)
{
	struct error err = { 0 };
	scoped(pattern_deinit) struct pattern pattern = { 0 };
	bool matched = false;
	bool answered =
		pattern_add(&pattern, text, dialect, &err) && pattern_match(&pattern, name, &matched, &err);
	if (!answered || matched != expected)
		print_error("'%s' against '%s' in dialect %d: %s\n", text, name, dialect, err.text);
	assert_true(answered && matched == expected);
}

TEST(patterns_of_each_dialect)
{
	static const struct {
		const char *pattern, *name;
		bool as_option, as_policy;
	} cases[] = {
		{ "b", "abc", true, false },
		{ ".*b.*", "abc", true, true },
		{ "a|bc", "abc", true, false },
		{ ".*a\\.*", "a.b", true, false },
		{ "\\<a\\>", "a", true, false },
		{ "\\<a\\>", "<a>", true, true },
		{ "\\`a\\'", "a", true, false },
		{ "ba+?", "b", true, false },
		{ "ba{2}?", "b", true, false },
		{ "a*+a", "aa", true, true },
		{ "libstdc++", "libstdcc", true, true },
		{ "^a{,2}$", "aa", true, true },
		{ "^(ab){2}{2}$", "abababab", true, true },
		{ "^\\x41{2}{2}$", "AAAA", true, true },
		{ "[\\w]", "\\", true, false },
		{ "[\\w]", "a", false, true },
		{ "[\\]]", "]", false, true },
		{ "[\\d]", "7", true, true },
		{ "[\\\\d]", "7", false, false },
		{ "a)", "a)", true, true },
		{ "f (a.py)", "f (a.py)", true, false },
		{ "\\Q(*T)\\E.m", "(*T).m", true, true },
		{ "(?i)\\p{L}+?(?!x)", "Éa", true, true },
		{ "(a)\\1", "aa", true, true },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_match(cases[i].pattern, PATTERN_OPTION, cases[i].name, cases[i].as_option);
		assert_match(cases[i].pattern, PATTERN_POLICY, cases[i].name, cases[i].as_policy);
	}
}

/* Up to `most` of the words, which have spaces between them, at random. */
static void random_text(char *text, const char *words, uint64_t most, uint64_t *seed)
{
	*text = 0;
	for (uint64_t left = 1 + random_below(seed, most); left--;) {
		const char *word = words + random_below(seed, strlen(words));
		while (word > words && word[-1] != ' ')
			word--;
		strncat(text, word, strcspn(word, " "));
	}
}

/* Brackets come whole, since a backslash in them is special to one dialect. */
#define SHARED_WORDS                                                                                         \
	"a a a a b b b é - _ : . .* .* .* .+ * * + + ( ( ( ) ) ) | | ^ $ {2} {,2} {1,} {0,1} {,} } ] \\w "  \
	"\\W \\s "                                                                                           \
	"\\. \\\\ \\( \\+ \\é \xff [ab] [^a] []a] [^]-] [a-] [[] [:a:] [.a.] [[.-.]a] [[=a=]] [[:alpha:]] " \
	"[^[:punct:]] "

static void assert_agrees_with_regexec(enum pattern_dialect dialect, const char *words)
{
	enum { PATTERNS = 20000, NAMES = 20 };
	uint64_t seed = 1;
	int compared = 0, matched = 0;
	for (int i = 0; i < PATTERNS; i++) {
		char text[256], name[64];
		regex_t regex;
		random_text(text, words, 7, &seed);
		if (strstr(text, "(?") || regcomp(&regex, text, REG_EXTENDED))
			continue;
		for (int j = 0; j < NAMES; j++, compared++) {
			random_text(name, "a a a a a a b b b é - _ : . \\ w ( ) ] + < 1 ", 6, &seed);
			/* POSIX finds the longest match, so it finds the whole name if that is one. */
			regmatch_t span;
			bool expected = regexec(&regex, name, 1, &span, 0) == 0;
			if (dialect == PATTERN_POLICY)
				expected = expected && span.rm_so == 0 && !name[span.rm_eo];
			else
				expected |= pattern_lists(&(struct pattern){ .text = text }, name);
			assert_match(text, dialect, name, expected);
			matched += expected;
		}
		regfree(&regex);
	}
	assert_true(matched > PATTERNS / 10 && compared - matched > PATTERNS);
}

TEST(options_agree_with_regexec)
{
	assert_agrees_with_regexec(PATTERN_OPTION,
				   SHARED_WORDS "? ? ? \\< \\> \\b \\B \\` \\' [\\] [\\w] [a\\-z] [ ");
}

TEST(policies_agree_with_regexec)
{
	assert_agrees_with_regexec(PATTERN_POLICY, SHARED_WORDS "a? .? (a|ab)? ");
}
