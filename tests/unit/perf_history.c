/* A perf map that changes between samples. */
#include "unit.h"

#include "base/file.h"
#include "base/text.h"
#include "space/perf_history.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define MAP_PATH "tmp/perf-1.map"

enum { CODE = 0x1000, FILLER_LINES = 1000 };

struct scene {
	char folder[32];
	struct root root;
	struct perf_history *history;
	int writes;
};

static void scene_init(struct scene *scene)
{
	*scene = (struct scene){ .folder = "/tmp/pidprof-unit-XXXXXX" };
	assert_non_null(mkdtemp(scene->folder));
	scene->root.fd = open(scene->folder, O_PATH | O_CLOEXEC);
	assert_int_equal(mkdirat(scene->root.fd, "tmp", 0700), 0);
	scene->history = perf_history_create(&scene->root, (struct code_owner){ 1, .uid = geteuid() });
}

static void scene_deinit(struct scene *scene)
{
	perf_history_destroy(scene->history);
	unlinkat(scene->root.fd, MAP_PATH, 0);
	unlinkat(scene->root.fd, "tmp", AT_REMOVEDIR);
	fd_release(&scene->root.fd);
	rmdir(scene->folder);
}

/* `mode` is O_APPEND or O_TRUNC. */
static void write_map(struct scene *scene, int mode, const char *text, int filler_lines)
{
	scoped_fd fd = openat(scene->root.fd, MAP_PATH, O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0600);
	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	for (int i = 1; i <= filler_lines; i++)
		assert_true(dprintf(fd, "%x0000 10 filler\n", i) > 0);
	/* The file system's clock may not have ticked since the last write. */
	struct timespec times[2] = { { 0 }, { ++scene->writes, 0 } };
	assert_int_equal(futimens(fd, times), 0);
}

/* Twice, since a change of the file's time alone is believed only at the second look. */
static uint64_t sample(struct scene *scene, uint64_t address)
{
	perf_history_refresh(scene->history);
	perf_history_refresh(scene->history);
	return perf_history_date(scene->history, address);
}

static void assert_named(struct scene *scene, uint64_t dated, const char *expected)
{
	const char *name = perf_history_name(scene->history, dated);
	assert_string_equal(name ? name : "nothing", expected);
}

TEST(a_line_of_a_perf_map_counts_once_it_is_whole)
{
	scoped(scene_deinit) struct scene scene;
	scene_init(&scene);
	write_map(&scene, O_APPEND, "1000 20 old\n1010 10 ne", 0);
	uint64_t before = sample(&scene, CODE + 0x18);
	write_map(&scene, O_APPEND, "w\n", 0);
	uint64_t after = sample(&scene, CODE + 0x18);
	assert_named(&scene, before, "old");
	assert_named(&scene, after, "new");
	assert_named(&scene, sample(&scene, CODE), "old");
	assert_int_equal(perf_history_address(scene.history, before), CODE + 0x18);
	assert_int_equal(perf_history_address(scene.history, after), CODE + 0x18);
}

/* As when jcmd writes the map again after a method has moved, since its addresses have a fixed width. */
TEST(a_perf_map_may_be_written_anew_with_the_same_size_and_end)
{
	scoped(scene_deinit) struct scene scene;
	scene_init(&scene);
	write_map(&scene, O_TRUNC, "1000 10 one\n2000 10 two\n", FILLER_LINES);
	uint64_t before = sample(&scene, CODE);
	write_map(&scene, O_TRUNC, "1000 10 two\n3000 10 one\n", FILLER_LINES);
	assert_named(&scene, sample(&scene, CODE), "two");
	assert_named(&scene, sample(&scene, 0x2000), "nothing");
	assert_named(&scene, before, "one");
}

TEST(a_short_perf_map_that_claims_too_much_code_is_not_followed)
{
	scoped(scene_deinit) struct scene scene;
	scene_init(&scene);
	write_map(&scene, O_APPEND, "1000 10 early\n", 0);
	uint64_t before = sample(&scene, CODE);
	for (int i = 1; i <= 200; i++) {
		scoped_free char *line = text_format("%x000000 1000000 huge\n", i);
		write_map(&scene, O_APPEND, line, 0);
	}
	assert_named(&scene, sample(&scene, CODE), "nothing");
	assert_true(perf_history_is_full(scene.history));
	assert_named(&scene, before, "early");
}
