#include "space/perf_history.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/table.h"
#include "space/perf_map.h"

#include <pthread.h>
#include <sys/stat.h>

enum {
	TEXT_LIMIT_BYTES = 512 << 20,
	LINE_LIMIT = 1 << 21,
	LISTING_LIMIT = 4 * LINE_LIMIT,
	BLOCK_BYTES = 1024,
	BLOCK_LIMIT = 1 << 20,
	TAIL_BYTES = 4096,
};

#define REFRESH_NS MILLISECOND

/*
 * An address that no later line covers stands for itself. Any other is BY_LINE, a line's number and an offset
 * from the line's start. Generated code seldom lies in that quarter of the addresses; there it always gets a
 * line.
 */
#define BY_LINE (UINT64_C(1) << (ADDRESS_BITS - 1))
#define UNNAMED (BY_LINE | (uint64_t)LINE_LIMIT << PERF_SYMBOL_SIZE_BITS)

static bool is_by_line(uint64_t dated)
{
	return dated - BY_LINE < BY_LINE / 2;
}

struct line {
	struct perf_symbol symbol; /* with no name, it only dates one address that its edition lacks */
	uint32_t edition;          /* the last that had it */
};

struct perf_history {
	const struct root *root;
	struct code_owner owner;
	/* The map as it was first found. It may be huge, so it is indexed by the thread that names. */
	struct perf_map first;
	bool first_indexed;
	pthread_mutex_t lock; /* for all that follows */
	VEC(struct line) lines;
	struct table names;
	/* An address / BLOCK_BYTES -> the numbers of the lines that touch it, in order. */
	struct table blocks;
	size_t listings, name_bytes;
	uint32_t edition;              /* goes up when the file is written anew */
	off_t file_bytes, whole_bytes; /* the second leaves out an unfinished line */
	byte_vec tail; /* the end of those, which is unchanged as long as the file only grows */
	struct timespec read_mtime, seen_mtime; /* the file's, after the last read and at the last look */
	int64_t refresh_due_ns;
	bool is_full;
};

struct perf_history *perf_history_create(const struct root *root, struct code_owner owner)
{
	struct perf_history *history = allocate(1, sizeof *history);
	*history = (struct perf_history){ .root = root, .owner = owner, .blocks = TABLE_OF(id_vec) };
	pthread_mutex_init(&history->lock, NULL);
	return history;
}

void perf_history_destroy(struct perf_history *history)
{
	if (!history)
		return;
	for (uint32_t id = 0; id < table_count(&history->blocks); id++)
		free(((id_vec *)table_value(&history->blocks, id))->items);
	table_deinit(&history->blocks);
	table_deinit(&history->names);
	vec_deinit(&history->lines);
	vec_deinit(&history->tail);
	perf_map_deinit(&history->first);
	pthread_mutex_destroy(&history->lock);
	free(history);
}

static id_vec lines_near(const struct perf_history *history, uint64_t address)
{
	uint32_t id = table_find(&history->blocks, &(uint64_t){ address / BLOCK_BYTES }, sizeof(uint64_t));
	return id == NO_ID ? (id_vec){ 0 } : *(id_vec *)table_value(&history->blocks, id);
}

static bool covers(const struct line *line, uint64_t address)
{
	return line->symbol.start <= address && address < line->symbol.end;
}

/* One with a name is preferred. NULL if there is none from that edition on. */
static struct line *latest_line(const struct perf_history *history, uint64_t address, uint32_t edition)
{
	struct line *nameless = NULL;
	id_vec near = lines_near(history, address);
	for (size_t i = near.count; i--;) {
		struct line *line = &history->lines.items[near.items[i]];
		if (!covers(line, address) || line->edition < edition)
			continue;
		if (line->symbol.name)
			return line;
		nameless = line;
	}
	return nameless;
}

static const char *earliest_name(const struct perf_history *history, uint64_t address, uint32_t edition)
{
	id_vec near = lines_near(history, address);
	vec_each (number, &near) {
		const struct line *line = &history->lines.items[*number];
		if (covers(line, address) && line->edition >= edition && line->symbol.name)
			return line->symbol.name;
	}
	return NULL;
}

static const struct line *add_line(struct perf_history *history, struct perf_symbol symbol)
{
	history->is_full |= history->lines.count == LINE_LIMIT || history->listings > LISTING_LIMIT ||
			    table_count(&history->blocks) > BLOCK_LIMIT ||
			    history->name_bytes > TEXT_LIMIT_BYTES;
	if (history->is_full)
		return NULL;
	for (uint64_t block = symbol.start / BLOCK_BYTES; block <= (symbol.end - 1) / BLOCK_BYTES; block++) {
		id_vec *numbers = table_put(&history->blocks, &block, sizeof block, NULL);
		vec_push(numbers, (uint32_t)history->lines.count);
		history->listings++;
	}
	vec_push(&history->lines, (struct line){ symbol, history->edition });
	return &vec_last(&history->lines);
}

static void add_symbol(struct perf_history *history, struct perf_symbol symbol)
{
	size_t length = strlen(symbol.name), known = table_count(&history->names);
	symbol.name = table_key(&history->names, table_intern(&history->names, symbol.name, length));
	history->name_bytes += table_count(&history->names) > known ? length : 0;
	/* Most of a new edition repeats the one before. */
	struct line *same =
		history->edition ? latest_line(history, symbol.start, history->edition - 1) : NULL;
	if (same && same->edition < history->edition && memcmp(&same->symbol, &symbol, sizeof symbol) == 0)
		same->edition = history->edition;
	else
		add_line(history, symbol);
}

static bool has_only_grown(const struct perf_history *history, int fd)
{
	uint8_t now[TAIL_BYTES];
	size_t size = history->tail.count;
	return !size || (pread(fd, now, size, history->whole_bytes - (off_t)size) == (ssize_t)size &&
			 memcmp(now, history->tail.items, size) == 0);
}

/*
 * The size and the tail may both be as before, as when one method has moved. An append also sets the time a
 * moment before the size, so one look is not enough.
 */
static bool was_replaced_at_same_size(const struct perf_history *history, const struct stat *file)
{
	return file->st_size && file->st_size == history->file_bytes &&
	       !timespec_equal(file->st_mtim, history->read_mtime) &&
	       timespec_equal(file->st_mtim, history->seen_mtime);
}

static void keep_tail(byte_vec *tail, const uint8_t *end, size_t added)
{
	added = MIN(added, TAIL_BYTES);
	size_t kept = MIN(tail->count, TAIL_BYTES - added);
	vec_reserve(tail, TAIL_BYTES);
	memmove(tail->items, tail->items + tail->count - kept, kept);
	memcpy(tail->items + kept, end - added, added);
	tail->count = kept + added;
}

static void read_new_lines(struct perf_history *history, int fd, bool is_first)
{
	scoped_vec byte_vec text = { 0 };
	struct stat file;
	if (lseek(fd, history->whole_bytes, SEEK_SET) < 0 || !fd_read_all(fd, TEXT_LIMIT_BYTES, &text) ||
	    fstat(fd, &file))
		return;
	history->read_mtime = file.st_mtim;
	history->file_bytes = history->whole_bytes + (off_t)text.count;
	const uint8_t *newline = memrchr(text.items, '\n', text.count);
	text.count = newline ? (size_t)(newline + 1 - text.items) : 0;
	history->whole_bytes += (off_t)text.count;
	keep_tail(&history->tail, text.items + text.count, text.count);
	if (is_first) {
		history->first.text = text;
		text.items = NULL;
		return;
	}
	char *at = (char *)text.items, *end = at + text.count;
	for (struct perf_symbol symbol; !history->is_full && perf_map_next(&at, end, &symbol);)
		add_symbol(history, symbol);
}

static void refresh(struct perf_history *history)
{
	bool is_first = !history->refresh_due_ns;
	history->refresh_due_ns = clock_now() + REFRESH_NS;
	scoped_free char *path = text_format("/tmp/perf-%d.map", history->owner.inner_pid);
	scoped_fd fd = history->is_full ? -1 : file_open_regular(history->root->fd, path);
	struct stat file;
	/* Anyone can write in /tmp, and a file older than the process was left by another with its PID. */
	if (fd < 0 || fstat(fd, &file) || (file.st_uid && file.st_uid != history->owner.uid) ||
	    file.st_mtime + 1 < history->owner.started)
		return;
	if (!has_only_grown(history, fd) || was_replaced_at_same_size(history, &file)) {
		history->edition++;
		history->file_bytes = history->whole_bytes = 0;
		history->tail.count = 0;
	}
	history->seen_mtime = file.st_mtim;
	history->is_full = file.st_size - history->whole_bytes > TEXT_LIMIT_BYTES;
	if (!history->is_full && file.st_size != history->file_bytes)
		read_new_lines(history, fd, is_first);
}

void perf_history_refresh(struct perf_history *history)
{
	pthread_mutex_lock(&history->lock);
	refresh(history);
	pthread_mutex_unlock(&history->lock);
}

static uint64_t date(struct perf_history *history, uint64_t address)
{
	const struct line *line = latest_line(history, address, history->edition);
	if (!line && (history->edition || is_by_line(address)))
		line = add_line(history, (struct perf_symbol){ address, address + 1, NULL });
	if (history->is_full)
		return UNNAMED;
	if (!line)
		return address;
	uint64_t number = (uint64_t)(line - history->lines.items);
	return BY_LINE | number << PERF_SYMBOL_SIZE_BITS | (address - line->symbol.start);
}

uint64_t perf_history_date(struct perf_history *history, uint64_t address)
{
	pthread_mutex_lock(&history->lock);
	if (clock_now() >= history->refresh_due_ns)
		refresh(history);
	uint64_t dated = date(history, address);
	pthread_mutex_unlock(&history->lock);
	return dated;
}

/* A line that holds just the dated address; an empty one if that is not known. */
static struct line line_of(struct perf_history *history, uint64_t dated)
{
	if (!is_by_line(dated))
		return (struct line){ { dated, dated + 1, NULL }, 0 };
	uint64_t number = (dated & ~BY_LINE) >> PERF_SYMBOL_SIZE_BITS;
	struct line line = { 0 };
	pthread_mutex_lock(&history->lock);
	if (number < history->lines.count) {
		line = history->lines.items[number];
		line.symbol.start += dated % (1U << PERF_SYMBOL_SIZE_BITS);
		line.symbol.end = line.symbol.start + 1;
	}
	pthread_mutex_unlock(&history->lock);
	return line;
}

uint64_t perf_history_address(struct perf_history *history, uint64_t dated)
{
	return line_of(history, dated).symbol.start;
}

const char *perf_history_name(struct perf_history *history, uint64_t dated)
{
	if (!history->first_indexed)
		perf_map_index(&history->first);
	history->first_indexed = true;
	struct line line = line_of(history, dated);
	const char *name = line.symbol.name || line.edition || !line.symbol.end
				   ? line.symbol.name
				   : perf_map_find(&history->first, line.symbol.start);
	if (name || !line.symbol.end)
		return name;
	pthread_mutex_lock(&history->lock);
	name = earliest_name(history, line.symbol.start, line.edition);
	pthread_mutex_unlock(&history->lock);
	return name;
}

bool perf_history_is_full(struct perf_history *history)
{
	pthread_mutex_lock(&history->lock);
	bool is_full = history->is_full;
	pthread_mutex_unlock(&history->lock);
	return is_full;
}
