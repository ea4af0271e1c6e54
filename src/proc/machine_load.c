#include "proc/machine_load.h"

#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

/* /proc/stat counts in hundredths of a second. */
#define LEAST_SPAN_NS (100 * MILLISECOND)

static int open_genuine(const char *path)
{
	struct statfs system;
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && !fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC ? fd_take(&fd) : -1;
}

void machine_load_deinit(struct machine_load *load)
{
	fd_release(&load->loadavg);
}

bool machine_load_is_alone(struct machine_load *load)
{
	if (load->loadavg < 0 && !load->lacks_loadavg) {
		load->loadavg = open_genuine("/proc/loadavg");
		load->lacks_loadavg = load->loadavg < 0;
	}
	char text[128] = "";
	return !load->lacks_loadavg && pread(load->loadavg, text, sizeof text - 1, 0) > 0 &&
	       strstr(text, " 1/");
}

void machine_load_add_reading(struct machine_load *load, const char *text, int64_t now_ns)
{
	enum { IDLE_FIELD = 3, IOWAIT_FIELD = 4, IDLE_PART = 5 };
	static const char key[] = "\ncpu";
	int64_t tick_ns = SECOND / sysconf(_SC_CLK_TCK);
	CPU_ZERO(&load->busy_cpus);
	for (char *at = strstr(text, key); at; at = strstr(at, key)) {
		unsigned long cpu = strtoul(at + strlen(key), &at, 10);
		uint32_t idle_ticks = 0;
		for (int field = 0; field <= IOWAIT_FIELD; field++) {
			uint32_t ticks = (uint32_t)strtoull(at, &at, 10);
			idle_ticks += field >= IDLE_FIELD ? ticks : 0;
		}
		if (cpu >= CPU_SETSIZE)
			continue;
		int64_t idle_ns = (int32_t)(idle_ticks - load->idle_ticks[cpu]) * tick_ns;
		if (load->read_ns && idle_ns < (now_ns - load->read_ns) / IDLE_PART)
			CPU_SET(cpu, &load->busy_cpus);
		load->idle_ticks[cpu] = idle_ticks;
	}
	load->read_ns = now_ns;
}

/* The file grows with the number of CPUs and of interrupts, so on a large machine it is read less often. */
void machine_load_update(struct machine_load *load, int64_t now_ns, int64_t span_ns)
{
	enum { TIME_SHARE = 500, SIZE_LIMIT = 4 << 20 };
	if (now_ns < load->due_ns)
		return;
	int64_t began_ns = clock_now(), cpu_before_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
	scoped_fd fd = open_genuine("/proc/stat");
	scoped_vec byte_vec text = { 0 };
	if (fd >= 0 && fd_read_all(fd, SIZE_LIMIT, &text))
		machine_load_add_reading(load, (const char *)text.items, began_ns);
	int64_t spent_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
	load->due_ns = began_ns + MAX(MAX(span_ns, LEAST_SPAN_NS), MIN(TIME_SHARE * spent_ns, SECOND));
}
