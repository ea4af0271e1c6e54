/* Reads a CPython line table in every encoding. The input is a first line, a position and the table. */
#include "runtimes/python/line_table.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const int versions[] = { 207, 309, 310, 311 };
	struct {
		int32_t first_line, position;
	} code;
	if (size < sizeof code)
		return 0;
	memcpy(&code, bytes, sizeof code);
	for (size_t i = 0; i < COUNT_OF(versions); i++)
		EXPECT(line_at(versions[i], bytes + sizeof code, size - sizeof code, code.first_line,
			       code.position) >= 0);
	return 0;
}
