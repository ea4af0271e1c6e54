#include "heap/allocator.h"

#include "base/text.h"
#include "target/dynamic.h"
#include "target/memory.h"
#include "target/remote_call.h"
#include "target/sections.h"

#include <link.h>

enum { LINK_LIMIT = 8192 };

static const char *const hook_names[HOOK_COUNT] = {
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
	[HOOK_MUNMAP] = "munmap",
	[HOOK_REALLOC] = "realloc",
	[HOOK_RALLOCX] = "rallocx",
	[HOOK_MREMAP] = "mremap",
	[HOOK_MALLOC] = "malloc",
	[HOOK_CALLOC] = "calloc",
	[HOOK_MALLOCX] = "mallocx",
	[HOOK_VALLOC] = "valloc",
	[HOOK_MEMALIGN] = "memalign",
	[HOOK_ALIGNED_ALLOC] = "aligned_alloc",
	[HOOK_POSIX_MEMALIGN] = "posix_memalign",
	[HOOK_NEW] = "_Znwm",
	[HOOK_NEW_ARRAY] = "_Znam",
	[HOOK_NEW_NOTHROW] = "_ZnwmRKSt9nothrow_t",
	[HOOK_NEW_ARRAY_NOTHROW] = "_ZnamRKSt9nothrow_t",
	[HOOK_NEW_ALIGNED] = "_ZnwmSt11align_val_t",
	[HOOK_NEW_ARRAY_ALIGNED] = "_ZnamSt11align_val_t",
	[HOOK_MMAP] = "mmap",
};

static enum hook hook_named(const char *name)
{
	enum hook hook = 0;
	while (hook < HOOK_COUNT && !(name[0] == hook_names[hook][0] && text_equal(name, hook_names[hook])))
		hook++;
	return hook;
}

const struct module_imports *allocator_imports(struct allocator *allocator, const struct module *module)
{
	vec_extend(&allocator->modules, module->id + 1);
	struct module_imports *found = &allocator->modules.items[module->id];
	if (found->read)
		return found;
	found->read = true;
	scoped(dynamic_deinit) struct dynamic dynamic;
	dynamic_init(&dynamic, module);
	dynamic_read_relocations(&dynamic);
	vec_each (symbol, &dynamic.symbols) {
		/* A program that is not PIE gives an undefined function the address of its own stub. */
		enum hook hook = hook_named(dynamic_name(&dynamic, symbol));
		if (hook < HOOK_COUNT && symbol->st_shndx != SHN_UNDEF)
			found->defines[hook] = (struct function_place){
				symbol->st_value,
				ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? MAX(symbol->st_size, 1) : 0
			};
	}
	vec_each (relocation, &dynamic.relocations) {
		const char *name = dynamic_relocation_name(&dynamic, relocation);
		enum hook hook = hook_named(text_equal(name, "mmap64") ? "mmap" : name);
		if (hook < HOOK_COUNT && relocation->r_offset % sizeof(uint64_t) == 0)
			vec_push(&found->imports,
				 (struct import){ relocation->r_offset, hook,
						  (uint32_t)ELF64_R_TYPE(relocation->r_info) });
	}
	return found;
}

void allocator_deinit(struct allocator *allocator)
{
	vec_each (module, &allocator->modules)
		vec_deinit(&module->imports);
	vec_deinit(&allocator->modules);
}

static bool check_threads(const struct process *process, bool despite_seccomp, struct error *err)
{
	scoped_vec pid_vec tids = { 0 };
	process_list_threads(process, &tids);
	vec_each (tid, &tids) {
		struct status status;
		if (!status_read(*tid, &status))
			continue;
		if (status.state == 'T')
			return fail(err, "it is stopped; continue it first");
		if (status.seccomp_mode == 1 || (status.seccomp_mode && !despite_seccomp))
			return fail(err, "it has a seccomp filter, which might kill it for the system calls "
					 "that hooks need; if the filter allows memfd_create, mmap, madvise, "
					 "close, futex and gettid, as Docker's does, add --despite-seccomp");
		if (status.has_shadow_stack)
			return fail(err, "it has a shadow stack");
	}
	return true;
}

static bool check_program(struct allocator *allocator, const struct region *program, pid_t tid,
			  struct error *err)
{
	enum { TAG_LIMIT = 256 };
	GElf_Shdr header;
	Elf *elf = elf_open(program->module->fd);
	bool is_go = elf_section_named(elf, ".go.buildinfo", &header) ||
		     elf_section_named(elf, ".gopclntab", &header);
	elf_end(elf);
	if (is_go)
		return fail(err, "it is a Go program, whose runtime has its own allocator");
	const Elf64_Phdr *dynamic = image_segment(&program->module->image, PT_DYNAMIC);
	if (!dynamic || !image_segment(&program->module->image, PT_INTERP))
		return fail(err, "it is statically linked");
	Elf64_Dyn tags[TAG_LIMIT];
	size_t count = memory_read_some(tid, program->bias + dynamic->p_vaddr, tags,
					MIN(dynamic->p_memsz, sizeof tags)) /
		       sizeof *tags;
	for (size_t i = 0; i < count; i++)
		if (tags[i].d_tag == DT_DEBUG)
			allocator->loader_state = tags[i].d_un.d_ptr;
	return allocator->loader_state || fail(err, "its dynamic linker has not finished starting it");
}

void allocator_list_links(const struct allocator *allocator, pid_t tid, word_vec *links)
{
	uint64_t link = allocator->loader_state + offsetof(struct r_debug, r_map);
	links->count = 0;
	for (uint64_t next; links->count < LINK_LIMIT && memory_read(tid, link, &next, sizeof next) && next;
	     link = next + offsetof(struct link_map, l_next))
		vec_push(links, next);
}

static const struct region *region_of_link(const struct code_map *code, pid_t tid, uint64_t address)
{
	struct link_map link;
	if (!memory_read(tid, address, &link, sizeof link))
		return NULL;
	vec_each (region, &code->regions) {
		const Elf64_Phdr *dynamic = image_segment(&region->module->image, PT_DYNAMIC);
		if (dynamic && region->bias + dynamic->p_vaddr == (uintptr_t)link.l_ld)
			return region;
	}
	return NULL;
}

/* The real function is the first definition in the dynamic linker's order. */
static void find_real(struct allocator *allocator, const struct code_map *code, pid_t tid)
{
	const struct module *homes[HOOK_COUNT] = { 0 };
	scoped_vec word_vec links = { 0 };
	allocator_list_links(allocator, tid, &links);
	vec_each (link, &links) {
		const struct region *region = region_of_link(code, tid, *link);
		for (int hook = 0; region && hook < HOOK_COUNT; hook++) {
			struct function_place place =
				allocator_imports(allocator, region->module)->defines[hook];
			if (place.address && !homes[hook]) {
				homes[hook] = region->module;
				allocator->real[hook] = (struct function_place){
					place.size ? place.address + region->bias : 0, place.size
				};
			}
		}
	}
	allocator->home = homes[HOOK_MALLOC];
	/* Another module's operator new calls malloc, and would be counted twice; and such a module may be
	 * unloaded. */
	for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
		bool is_aligned_new = hook == HOOK_NEW_ALIGNED || hook == HOOK_NEW_ARRAY_ALIGNED;
		if ((!hook_is_mapping(hook) && homes[hook] != allocator->home) ||
		    (is_aligned_new && homes[HOOK_MEMALIGN] != allocator->home))
			allocator->real[hook] = (struct function_place){ 0 };
	}
}

static uint64_t padding_in(const struct region *region)
{
	uint64_t end = 0;
	vec_each (segment, &region->module->image.segments) {
		uint64_t segment_end =
			round_up(region->bias + segment->p_vaddr + segment->p_memsz, TRAMPOLINE_BYTES);
		if (segment->p_type == PT_LOAD && region->bias + segment->p_vaddr < region->end &&
		    segment_end > region->start)
			end = MAX(end, segment_end);
	}
	return end && end + TRAMPOLINE_BYTES <= region->end && region->end - end < PAGE_BYTES ? end : 0;
}

bool allocator_examine(struct allocator *allocator, const struct process *process,
		       const struct code_map *code, bool despite_seccomp, struct error *err)
{
	pid_t tid = process_live_thread(process);
	const struct region *program = NULL;
	vec_each (region, &code->regions)
		if (region->module->is_program)
			program = region;
	if (!program)
		return fail(err, "its program could not be read");
	if (!check_program(allocator, program, tid, err) || !check_threads(process, despite_seccomp, err))
		return false;
	find_real(allocator, code, tid);
	if (allocator->home == program->module)
		return fail(err, "its allocator is linked into the program");
	if (!allocator->real[HOOK_MALLOC].address || !allocator->real[HOOK_FREE].address ||
	    !allocator->real[HOOK_REALLOC].address)
		return fail(err, "no one library provides its malloc, realloc and free");
	if (strstr(allocator->home->path, "san.so") || strstr(allocator->home->path, "san-x86_64.so"))
		return fail(err, "it runs under a sanitizer");
	vec_each (region, &code->regions)
		if (region->module == allocator->home)
			allocator->anchors[1] = *region;
	allocator->anchors[0] = *program;
	/* Neither of these two is ever unloaded. */
	vec_each (region, &code->regions)
		if (!allocator->padding &&
		    (region->module == allocator->home || region->module == program->module))
			allocator->padding = padding_in(region);
	return allocator->padding || fail(err, "its code leaves no room for a trampoline");
}

bool allocator_contains(const struct allocator *allocator, uint64_t address)
{
	for (int hook = 0; hook < HOOK_COUNT; hook++)
		if (address - allocator->real[hook].address < allocator->real[hook].size)
			return true;
	return false;
}
