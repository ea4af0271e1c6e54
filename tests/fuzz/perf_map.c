/* Reads the input as a perf map, and looks up both ends of each symbol. */
#include "space/perf_map.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	scoped_fd fd = file_of(bytes, size);
	scoped(perf_map_deinit) struct perf_map map = { 0 };
	EXPECT(fd_read_all(fd, size + 1, &map.text));
	perf_map_index(&map);
	vec_each (symbol, &map.symbols) {
		EXPECT(*symbol->name && !strpbrk(symbol->name, "\r\n"));
		/* Its own name, or a later line's. */
		EXPECT((uintptr_t)perf_map_find(&map, symbol->start) >= (uintptr_t)symbol->name);
		EXPECT((uintptr_t)perf_map_find(&map, symbol->end - 1) >= (uintptr_t)symbol->name);
	}
	return 0;
}
