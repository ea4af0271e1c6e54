/* speedscope's own format: a sampled profile for each thread. */
#include "formats/format.h"
#include "formats/json.h"

#include <inttypes.h>

static void put_frames(const struct view *view, FILE *out)
{
	vec_each (node, &view->nodes) {
		fprintf(out, "%s{\"name\":", node == view->nodes.items ? "" : ",\n");
		json_put_text(out, node->name);
		if (*node->file) {
			fputs(",\"file\":", out);
			json_put_text(out, node->file);
			fprintf(out, ",\"line\":%u", node_line(node));
		}
		fputc('}', out);
	}
}

static void put_profile(const struct view *view, const char *name, const id_vec *rows, FILE *out)
{
	static const char *const units[] = {
		[UNIT_COUNT] = "none", [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes"
	};
	int64_t total = 0;
	fputs("{\"type\":\"sampled\",\"name\":", out);
	json_put_text(out, name);
	fprintf(out, ",\"unit\":\"%s\",\"samples\":[", units[profile_unit(view->profile, view->by)]);
	vec_each (id, rows) {
		struct row row = view_row(view, *id);
		for (size_t i = 0; i < row.nodes.count; i++)
			fprintf(out, "%s%u", i ? "," : id == rows->items ? "[" : ",\n[", row.nodes.items[i]);
		fputc(']', out);
	}
	fputs("],\"weights\":[", out);
	vec_each (id, rows) {
		total += view_row(view, *id).values[view->by];
		fprintf(out, "%s%" PRId64, id == rows->items ? "" : ",",
			view_row(view, *id).values[view->by]);
	}
	fprintf(out, "],\"startValue\":0,\"endValue\":%" PRId64 "}", total);
}

bool write_speedscope(const struct report *report, FILE *out, struct error *err)
{
	(void)err;
	const struct view *view = report->view;
	scoped_free id_vec *rows = allocate(view->threads.count, sizeof *rows);
	for (uint32_t id = 0; id < view_row_count(view); id++)
		if (view_row(view, id).values[view->by])
			vec_push(&rows[view_row(view, id).thread], id);
	fputs("{\"$schema\":\"https://www.speedscope.app/"
	      "file-format-schema.json\",\"exporter\":\"pidprof\",\"name\":",
	      out);
	json_put_text(out, profile_text(view->profile, view->profile->command));
	fputs(",\n\"shared\":{\"frames\":[", out);
	put_frames(view, out);
	fputs("]},\n\"profiles\":[", out);
	size_t written = 0, heaviest = 0;
	int64_t most = 0;
	for (size_t i = 0; i < view->threads.count; i++) {
		const struct view_thread *thread = &view->threads.items[i];
		if (!rows[i].count)
			continue;
		if (thread->values[view->by] > most) {
			most = thread->values[view->by];
			heaviest = written;
		}
		fputs(written++ ? ",\n" : "", out);
		scoped_free char *name = view_thread_title(thread);
		put_profile(view, name, &rows[i], out);
		vec_deinit(&rows[i]);
	}
	if (!written)
		put_profile(view, "no samples", &(id_vec){ 0 }, out);
	fprintf(out, "],\n\"activeProfileIndex\":%zu}\n", heaviest);
	return true;
}
