#include "heap/hooks/imports.h"

#include "base/text.h"

static const char *const names[NAME_COUNT] = {
	[HOOK_PRCTL] = "prctl",
	[HOOK_SYSCALL] = "syscall",
	[HOOK_FREE] = "free",
	[HOOK_FREE_SIZED] = "free_sized",
	[HOOK_FREE_ALIGNED_SIZED] = "free_aligned_sized",
	[HOOK_DALLOCX] = "dallocx",
	[HOOK_SDALLOCX] = "sdallocx",
	[HOOK_DELETE] = "_ZdlPv",
	[HOOK_DELETE_ARRAY] = "_ZdaPv",
	[HOOK_DELETE_SIZED] = "_ZdlPvm",
	[HOOK_DELETE_ARRAY_SIZED] = "_ZdaPvm",
	[HOOK_DELETE_ALIGNED] = "_ZdlPvSt11align_val_t",
	[HOOK_DELETE_ARRAY_ALIGNED] = "_ZdaPvSt11align_val_t",
	[HOOK_DELETE_SIZED_ALIGNED] = "_ZdlPvmSt11align_val_t",
	[HOOK_DELETE_ARRAY_SIZED_ALIGNED] = "_ZdaPvmSt11align_val_t",
	[HOOK_DELETE_NOTHROW] = "_ZdlPvRKSt9nothrow_t",
	[HOOK_DELETE_ARRAY_NOTHROW] = "_ZdaPvRKSt9nothrow_t",
	[HOOK_DELETE_ALIGNED_NOTHROW] = "_ZdlPvSt11align_val_tRKSt9nothrow_t",
	[HOOK_DELETE_ARRAY_ALIGNED_NOTHROW] = "_ZdaPvSt11align_val_tRKSt9nothrow_t",
	[HOOK_MUNMAP] = "munmap",
	[HOOK_SHMDT] = "shmdt",
	[HOOK_REALLOC] = "realloc",
	[HOOK_RALLOCX] = "rallocx",
	[HOOK_MREMAP] = "mremap",
	[HOOK_MALLOC] = "malloc",
	[HOOK_CALLOC] = "calloc",
	[HOOK_MALLOCX] = "mallocx",
	[HOOK_VALLOC] = "valloc",
	[HOOK_PVALLOC] = "pvalloc",
	[HOOK_MEMALIGN] = "memalign",
	[HOOK_ALIGNED_ALLOC] = "aligned_alloc",
	[HOOK_POSIX_MEMALIGN] = "posix_memalign",
	[HOOK_NEW] = "_Znwm",
	[HOOK_NEW_ARRAY] = "_Znam",
	[HOOK_NEW_NOTHROW] = "_ZnwmRKSt9nothrow_t",
	[HOOK_NEW_ARRAY_NOTHROW] = "_ZnamRKSt9nothrow_t",
	[HOOK_NEW_ALIGNED] = "_ZnwmSt11align_val_t",
	[HOOK_NEW_ARRAY_ALIGNED] = "_ZnamSt11align_val_t",
	[HOOK_NEW_ALIGNED_NOTHROW] = "_ZnwmSt11align_val_tRKSt9nothrow_t",
	[HOOK_NEW_ARRAY_ALIGNED_NOTHROW] = "_ZnamSt11align_val_tRKSt9nothrow_t",
	[HOOK_MMAP] = "mmap",
	[HOOK_SHMAT] = "shmat",
	[NAME_MMAP64] = "mmap64",
};

/* NAME_COUNT if it is none of them. */
static int index_of(const char *name)
{
	int index = 0;
	while (index < NAME_COUNT &&
	       !(names[index] && name[0] == names[index][0] && text_equal(name, names[index])))
		index++;
	return index;
}

static void read_definitions(struct module_imports *found, const struct dynamic *dynamic)
{
	vec_each (symbol, &dynamic->symbols) {
		const char *name = dynamic_name(dynamic, symbol);
		int index = index_of(name);
		/* A program that is not PIE gives an undefined function the address of its own stub. */
		if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
			continue;
		found->is_auditor |= text_equal(name, "la_version");
		if (index == NAME_COUNT)
			continue;
		bool is_plain =
			ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
			(!found->defines[index].address || found->defines[index].address == symbol->st_value);
		found->defines[index] =
			(struct definition){ symbol->st_value, is_plain ? MAX(symbol->st_size, 1) : 0,
					     dynamic_version(dynamic,
							     (size_t)(symbol - dynamic->symbols.items)) };
	}
}

static void read_imports(struct module_imports *found, const struct dynamic *dynamic)
{
	vec_each (relocation, &dynamic->relocations) {
		int index = index_of(dynamic_relocation_name(dynamic, relocation));
		if (index < NAME_COUNT && relocation->r_offset % sizeof(uint64_t) == 0)
			vec_push(
				&found->imports,
				(struct import){ relocation->r_offset,
						 index == NAME_MMAP64 ? HOOK_MMAP : (enum hook)index, index,
						 (uint32_t)ELF64_R_TYPE(relocation->r_info),
						 dynamic_version(dynamic, ELF64_R_SYM(relocation->r_info)) });
	}
}

const struct module_imports *imports_of(import_cache *cache, const struct module *module)
{
	vec_extend(cache, module->id + 1);
	struct module_imports *found = &cache->items[module->id];
	if (found->serial == module->serial)
		return found;
	vec_deinit(&found->imports);
	*found = (struct module_imports){ .serial = module->serial };
	scoped(dynamic_deinit) struct dynamic dynamic;
	dynamic_init(&dynamic, module);
	dynamic_read_relocations(&dynamic);
	read_definitions(found, &dynamic);
	read_imports(found, &dynamic);
	found->whole = dynamic.symbols.count && dynamic.names_size && module_intact(module);
	return found;
}

void import_cache_deinit(import_cache *cache)
{
	vec_each (module, cache)
		vec_deinit(&module->imports);
	vec_deinit(cache);
}
