/* Python's pstats: one marshalled dict, in the oldest encodings, which 2.7 and 3 both load. */
#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "formats/call_table.h"
#include "formats/format.h"

#include <wchar.h>

struct key {
	char *file, *name;
	uint32_t line;
};

static void put_int32(FILE *out, char type, int64_t number)
{
	int32_t clamped = (int32_t)MIN(number, INT32_MAX);
	fputc(type, out);
	fwrite(&clamped, sizeof clamped, 1, out);
}

static void put_text(FILE *out, const char *text)
{
	put_int32(out, 'u', (int64_t)strlen(text));
	fputs(text, out);
}

static void put_key(FILE *out, const struct key *key)
{
	put_int32(out, '(', 3);
	put_text(out, key->file);
	put_int32(out, 'i', key->line);
	put_text(out, key->name);
}

/* Samples stand in for both call counts; readers divide by them. */
static void put_figures(FILE *out, const struct view *view, int items, int64_t samples, int64_t self,
			int64_t cumulative)
{
	double scale = profile_unit(view->profile, view->by) == UNIT_NANOSECONDS ? SECOND : 1;
	double times[] = { (double)self / scale, (double)cumulative / scale };
	put_int32(out, '(', items);
	put_int32(out, 'i', MAX(samples, 1));
	put_int32(out, 'i', MAX(samples, 1));
	for (size_t i = 0; i < COUNT_OF(times); i++) {
		fputc('g', out);
		fwrite(&times[i], sizeof *times, 1, out);
	}
}

/* 2.7's pstats cannot print anything else to a pipe. */
static char *ascii_of(const char *text, size_t size)
{
	char *ascii = allocate(size + 1, sizeof "\\uXXXX"), *to = ascii;
	for (size_t at = 0, length; at < size; at += length) {
		wchar_t c;
		length = mbrtowc(&c, text + at, size - at, &(mbstate_t){ 0 });
		if (!length || length > size - at)
			break;
		to += sprintf(to, c < 0x80 ? "%c" : c < 0x10000 ? "\\u%04x" : "\\U%08x", c);
	}
	return ascii;
}

/* A function with no source takes the form that Python gives its built-ins. */
static struct key key_of(const struct node *node, struct table *taken)
{
	scoped_free char *name = ascii_of(node->function, node_bare_length(node));
	scoped_free char *module = ascii_of(node->module, strlen(node->module));
	struct key key = { text_copy("~"), NULL, 0 };
	if (*node->file) {
		free(key.file);
		key = (struct key){ ascii_of(node->file, strlen(node->file)), text_copy(name),
				    node_line(node) };
	} else {
		bool is_offset = text_starts(name, module) && name[strlen(module)] == '+';
		key.name = *module && !is_offset ? text_format("<%s %s>", name, module)
						 : text_format("<%s>", name);
	}
	scoped_free char *identity = text_format("%s:%u:%s", key.file, key.line, key.name);
	int namesakes = (*(int *)table_put(taken, identity, strlen(identity), NULL))++;
	if (namesakes) {
		free(key.name);
		key.name = text_format("%s [%s #%d]", name, module, namesakes + 1);
	}
	return key;
}

bool write_pstats(const struct report *report, FILE *out, struct error *err)
{
	(void)err;
	const struct view *view = report->view;
	scoped(call_table_deinit) struct call_table table;
	call_table_init(&table, view);
	scoped_edge_index callers = edge_index_of(&table.edges, table.root + 1, CALLERS);
	scoped_free struct key *keys = allocate(table.root + 1, sizeof *keys);
	scoped_table taken = TABLE_OF(int);
	keys[table.root] = key_of(&(struct node){ .function = ROOT_NAME, .module = "", .file = "" }, &taken);
	vec_each (node, &table.nodes)
		keys[*node] = key_of(&view->nodes.items[*node], &taken);

	fputc('{', out);
	put_key(out, &keys[table.root]);
	put_figures(out, view, 5, table.root_samples, 0, view->totals[view->by]);
	fputs("{0", out);
	vec_each (node, &table.nodes) {
		int64_t samples = 0;
		for (uint32_t i = callers.first[*node]; i < callers.first[*node + 1]; i++)
			samples += table.edges.items[callers.ids[i]].entering_samples;
		put_key(out, &keys[*node]);
		put_figures(out, view, 5, samples, totals_self(&table.totals, *node)[view->by],
			    totals_cumulative(&table.totals, *node)[view->by]);
		fputc('{', out);
		for (uint32_t i = callers.first[*node]; i < callers.first[*node + 1]; i++) {
			const struct edge *edge = &table.edges.items[callers.ids[i]];
			put_key(out, &keys[edge->caller]);
			put_figures(out, view, 4, edge->samples, edge->self, edge->weight);
		}
		fputc('0', out);
	}
	fputc('0', out);
	for (uint32_t node = 0; node <= table.root; node++) {
		free(keys[node].file);
		free(keys[node].name);
	}
	return true;
}
