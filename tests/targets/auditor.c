/* For LD_AUDIT: binds ./plugin.so's malloc and free to a pair of its own, whose blocks libc cannot free. */
#include "target.h"

#include <link.h>
#include <string.h>

static char arena[1 << 16];

static void *own_malloc(size_t size)
{
	return size < sizeof arena ? arena + 1 : NULL;
}

static void own_free(void *block)
{
	if (block != arena + 1)
		abort();
}

unsigned la_version(unsigned version)
{
	return version;
}

unsigned la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie)
{
	(void)space, (void)cookie;
	return strstr(map->l_name, "plugin.so") ? LA_FLG_BINDFROM : LA_FLG_BINDTO;
}

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to, unsigned *flags,
		       const char *name)
{
	(void)index, (void)from, (void)to, (void)flags;
	return strcmp(name, "malloc") == 0 ? (uintptr_t)own_malloc
	       : strcmp(name, "free") == 0 ? (uintptr_t)own_free
					   : symbol->st_value;
}
