#include "symbols/cython_names.h"

#include "base/text.h"
#include "space/sections.h"
#include "symbols/demangle.h"

#include <ctype.h>

enum { DATA_LIMIT_BYTES = 32 << 20, TEXT_LIMIT_BYTES = 512, SCOPE_LIMIT = 32, MODULE_COUNT_LIMIT = 256 };

#define DIGITS "0123456789"

static bool has(const struct table *texts, const char *text)
{
	return table_find(texts, text, strlen(text)) != NO_ID;
}

static bool is_dotted_name(const char *text)
{
	for (const char *c = text; *c; c++)
		if (!isalnum((unsigned char)*c) && *c != '_' && *c != '.')
			return false;
	return *text;
}

static void note_text(struct cython_names *names, const char *text)
{
	static const char init[] = "init ";
	if (text_starts(text, init) && is_dotted_name(text + strlen(init)) &&
	    table_count(&names->modules) < MODULE_COUNT_LIMIT)
		table_intern(&names->modules, text + strlen(init), strlen(text) - strlen(init));
	else if (!strchr(text, ' ') &&
		 (text_ends(text, ".pyx") || text_ends(text, ".py") || text_ends(text, ".pxi")))
		table_intern(&names->files, text, strlen(text));
	else if (strchr(text, '.') && is_dotted_name(text))
		table_intern(&names->functions, text, strlen(text));
}

void cython_names_init(struct cython_names *names, Elf *elf)
{
	static const char sign[] = "cython_runtime";
	*names = (struct cython_names){ 0 };
	GElf_Shdr header;
	Elf_Scn *section = elf_section_named(elf, ".rodata", &header);
	const Elf_Data *data =
		section && header.sh_size <= DATA_LIMIT_BYTES ? elf_rawdata(section, NULL) : NULL;
	if (!data || !data->d_buf || !memmem(data->d_buf, data->d_size, sign, sizeof sign))
		return;
	const char *text = data->d_buf, *end = text + data->d_size;
	for (const char *nul; (nul = memchr(text, 0, (size_t)(end - text))); text = nul + 1) {
		/* Other data, such as a jump table, may come straight before a text. */
		const char *start = nul;
		while (start > text && start[-1] >= ' ' && start[-1] <= '~')
			start--;
		if (nul - start < TEXT_LIMIT_BYTES)
			note_text(names, start);
	}
}

void cython_names_deinit(struct cython_names *names)
{
	table_deinit(&names->modules);
	table_deinit(&names->functions);
	table_deinit(&names->files);
}

/* Only the C file tells which functions are in an included file. */
static const char *origin_of(const struct cython_names *names, const char *module)
{
	const char *last = strrchr(module, '.') ? strrchr(module, '.') + 1 : module, *found = NULL;
	for (uint32_t id = 0; id < table_count(&names->files); id++) {
		const char *file = table_key(&names->files, id), *base = path_base(file);
		if (text_ends(file, ".pxi"))
			return module;
		if (text_starts(base, last) && base[strlen(last)] == '.' &&
		    (!found || text_ends(file, ".pyx")))
			found = file;
	}
	bool is_sole = table_count(&names->files) == 1 && table_count(&names->modules) == 1;
	return found ? found : is_sole ? table_key(&names->files, 0) : module;
}

/* The module in which a dotted name lies, or NULL. */
static const char *module_of(const struct cython_names *names, const char *dotted)
{
	for (size_t length = strlen(dotted); length--;) {
		uint32_t id = dotted[length] == '.' ? table_find(&names->modules, dotted, length) : NO_ID;
		if (id != NO_ID)
			return table_key(&names->modules, id);
	}
	return NULL;
}

static struct cython_function function_named(const struct cython_names *names, const char *dotted,
					     enum cython_stage stage)
{
	const char *module = dotted ? module_of(names, dotted) : NULL;
	if (!module)
		return (struct cython_function){ 0 };
	const char *last = strrchr(dotted, '.') + 1;
	bool is_lambda = text_starts(last, "lambda") && !last[6 + strspn(last + 6, DIGITS)];
	return (struct cython_function){ text_copy(is_lambda ? "<lambda>" : dotted + strlen(module) + 1),
					 origin_of(names, module), stage };
}

/*
 * Each scope is its length, its name and an underscore. Then comes a counter, unless that is 0, and the name.
 * So `3foo_bar` is either foo.bar or foo_bar, and a traceback's text decides. Returns a dotted name or NULL.
 */
static char *decode(const struct cython_names *names, const char *mangled, bool has_counter)
{
	scoped_free char *scopes = text_copy("");
	char *deepest = NULL;
	bool is_known = false;
	for (int depth = 0; depth < SCOPE_LIMIT; depth++) {
		const char *name = mangled + strspn(mangled, DIGITS);
		scoped_free char *dotted = text_format("%s%s", scopes, name);
		if (depth && *name && (name > mangled || !has_counter) &&
		    (!is_known || has(&names->functions, dotted))) {
			is_known = has(&names->functions, dotted);
			free(deepest);
			deepest = text_copy(dotted);
		}
		size_t length = name > mangled ? strtoul(mangled, NULL, 10) : 0;
		if (!length || length >= strlen(name) || name[length] != '_')
			break;
		char *longer = text_format("%s%.*s.", scopes, (int)length, name);
		free(scopes);
		scopes = longer;
		mangled = name + length + 1;
	}
	return deepest;
}

/* A generator's body is only numbered, one after its wrapper. A generator expression has no wrapper. */
static char *decode_generator(const struct cython_names *names, const struct symtab *symtab,
			      const char *mangled)
{
	const char *counter = strrchr(mangled, '_');
	if (!counter)
		return NULL;
	int scope_length = (int)(++counter - mangled);
	scoped_free char *start =
		text_format("__pyx_pw_%.*s%lu", scope_length, mangled, strtoul(counter, NULL, 10) - 1);
	scoped_free char *scopes = text_format("%.*s1genexpr", scope_length, mangled);
	char *genexpr = decode(names, scopes, true);
	vec_each (symbol, &symtab->symbols) {
		if (!genexpr || !strstr(symbol->name, start))
			continue;
		scoped_free char *wrapper = demangle(symbol->name);
		const char *found = strstr(wrapper, start);
		char *dotted = found ? decode(names, found + strlen("__pyx_pw_"), true) : NULL;
		/* The counter may have been read as the length of a scope, or be part of a longer one. */
		if (dotted && text_equal(strrchr(dotted, '.') + 1, found + strlen(start))) {
			free(genexpr);
			return dotted;
		}
		free(dotted);
	}
	return genexpr;
}

static const char *after(const char *text, const char *start)
{
	return text_starts(text, start) ? text + strlen(start) : NULL;
}

/* For the functions whose symbols do not say which module they are in. */
static struct cython_function function_in_sole_module(const struct cython_names *names, const char *name)
{
	if (table_count(&names->modules) != 1)
		return (struct cython_function){ 0 };
	return (struct cython_function){ text_copy(name), origin_of(names, table_key(&names->modules, 0)),
					 CYTHON_DEF };
}

struct cython_function cython_function_of_symbol(const struct cython_names *names,
						 const struct symtab *symtab, const char *symbol)
{
	/* OpenMP's parts of a function have a suffix, and a fused function's variants a prefix. */
	scoped_free char *bare = text_format("%.*s", (int)strcspn(symbol, ".@"), symbol);
	const char *rest = after(bare, "__pyx_fuse_");
	const char *name = rest ? strstr(rest, "__pyx_") : bare;
	if (!name || strchr(symbol, '@'))
		return (struct cython_function){ 0 };
	if (after(name, "__pyx_pymod_exec_"))
		return function_in_sole_module(names, "<module>");
	if (after(name, "__pyx_lambda_funcdef_"))
		return function_in_sole_module(names, "<lambda>");
	static const char *const starts[] = {
		[CYTHON_WRAPPER] = "__pyx_pw_", [CYTHON_DEF] = "__pyx_pf_", [CYTHON_CDEF] = "__pyx_f_"
	};
	for (enum cython_stage stage = 0; stage < COUNT_OF(starts); stage++) {
		rest = after(name, starts[stage]);
		scoped_free char *dotted = rest ? decode(names, rest, stage == CYTHON_WRAPPER) : NULL;
		if (dotted)
			return function_named(names, dotted, stage);
	}
	rest = after(name, "__pyx_gb_");
	scoped_free char *dotted = rest ? decode_generator(names, symtab, rest) : NULL;
	return function_named(names, dotted, CYTHON_DEF);
}

struct cython_function cython_function_of_method(const struct cython_names *names, const char *method)
{
	/* Cython's own generators and memory views have methods of these names. */
	static const char *const built_in[] = {
		"send", "throw", "close", "asend", "athrow", "aclose", "copy"
	};
	for (size_t i = 0; i < COUNT_OF(built_in); i++)
		if (text_equal(method, built_in[i]))
			return (struct cython_function){ 0 };
	const char *found = NULL;
	for (uint32_t id = 0; id < table_count(&names->functions); id++) {
		const char *dotted = table_key(&names->functions, id);
		if (!text_equal(strrchr(dotted, '.') + 1, method) || !module_of(names, dotted))
			continue;
		if (found)
			return function_in_sole_module(names, method);
		found = dotted;
	}
	return function_named(names, found, CYTHON_WRAPPER);
}
