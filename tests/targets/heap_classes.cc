/* Leaks objects of several classes from one call site, 8 MiB of each, when it is nudged. */
#include "target.h"

enum { BYTES = 1 << 20, COUNT = 8 };

struct Base {
	virtual ~Base() = default;
};

namespace shop
{
struct Session : Base {
	char data[BYTES - sizeof(Base)];
};
} // namespace shop

struct Cart : Base {
	char data[BYTES - sizeof(Base)];
};

struct Item : Base {
};

static void *volatile kept;

NAMED static void *room()
{
	void *block = malloc(BYTES);
	KEEP_FRAME();
	return block;
}

inline void *operator new(size_t, void *place, int)
{
	return place;
}

int main()
{
	ready();
	await_nudge();
	for (int i = 0; i < 3 * COUNT; i++) {
		void *block = room();
		kept = i % 3 == 0 ? new (block, 0) shop::Session : i % 3 == 1 ? new (block, 0) Cart : block;
	}
	for (int i = 0; i < COUNT; i++)
		kept = new Item[BYTES / sizeof(Item) - 1];
	ready();
	await_nudge();
}
