// An allocator that aborts when given a block which is not its own, or which was made in another manner.
#include <cstdlib>
#include <cstring>
#include <new>

extern "C" void *__libc_malloc(size_t);
extern "C" void __libc_free(void *);

namespace
{
enum manner : size_t { BY_MALLOC = 0x6d616c6c6f63, BY_NEW, BY_NEW_ARRAY };

struct header {
	manner made;
	size_t size;
};

void *take(size_t size, manner made)
{
	auto *block = static_cast<header *>(__libc_malloc(size + sizeof(header)));
	*block = { made, size };
	return block + 1;
}

void give(void *memory, manner made)
{
	if (!memory)
		return;
	header *block = static_cast<header *>(memory) - 1;
	if (block->made != made)
		abort();
	__libc_free(block);
}
} // namespace

// clang-format off
extern "C" void *malloc(size_t size) { return take(size, BY_MALLOC); }
extern "C" void *calloc(size_t count, size_t size) { return memset(take(count * size, BY_MALLOC), 0, count * size); }
extern "C" void free(void *memory) { give(memory, BY_MALLOC); }
void *operator new(size_t size) { return take(size, BY_NEW); }
void *operator new[](size_t size) { return take(size, BY_NEW_ARRAY); }
void *operator new(size_t size, const std::nothrow_t &) noexcept { return take(size, BY_NEW); }
void *operator new[](size_t size, const std::nothrow_t &) noexcept { return take(size, BY_NEW_ARRAY); }
void operator delete(void *memory) noexcept { give(memory, BY_NEW); }
void operator delete(void *memory, size_t) noexcept { give(memory, BY_NEW); }
void operator delete[](void *memory) noexcept { give(memory, BY_NEW_ARRAY); }
// clang-format on

extern "C" void *realloc(void *old, size_t size)
{
	void *fresh = take(size, BY_MALLOC);
	size_t kept = old ? (static_cast<header *>(old) - 1)->size : 0;
	if (old)
		memcpy(fresh, old, kept < size ? kept : size);
	give(old, BY_MALLOC);
	return fresh;
}
