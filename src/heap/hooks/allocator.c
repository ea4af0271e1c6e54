#include "heap/hooks/allocator.h"

#include "base/text.h"
#include "ptrace/remote_call.h"
#include "space/sections.h"

void allocator_deinit(struct allocator *allocator)
{
	import_cache_deinit(&allocator->linker.imports);
}

bool allocator_check_thread(const struct allocator *allocator, pid_t tid, struct error *err)
{
	struct status status;
	if (!status_read(tid, &status))
		return true;
	if (status.state == 'T')
		return fail(err, "it is stopped; continue it first");
	if (status.seccomp_mode == 1 || (status.seccomp_mode && !allocator->despite_seccomp))
		return fail(err, "it has a seccomp filter, which might kill it for the system calls "
				 "that hooks need; if the filter allows memfd_create, mmap, madvise, "
				 "close, futex and gettid, as Docker's does, add --despite-seccomp");
	return !status.has_shadow_stack || fail(err, "it has a shadow stack");
}

static bool check_threads(const struct allocator *allocator, const struct process *process, struct error *err)
{
	scoped_vec pid_vec tids = { 0 };
	process_list_threads(process, &tids);
	vec_each (tid, &tids)
		if (!allocator_check_thread(allocator, *tid, err))
			return false;
	return true;
}

static bool check_program(struct allocator *allocator, const struct region *program, struct error *err)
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
	size_t count = space_read_some(allocator->linker.space, program->bias + dynamic->p_vaddr, tags,
				       MIN(dynamic->p_memsz, sizeof tags)) /
		       sizeof *tags;
	for (size_t i = 0; i < count; i++)
		if (tags[i].d_tag == DT_DEBUG)
			allocator->linker.state = tags[i].d_un.d_ptr;
	return allocator->linker.state || fail(err, "its dynamic linker has not finished starting it");
}

/* The real function is the first definition among the modules that are never unloaded. */
static void find_real(struct allocator *allocator, const link_vec *links)
{
	const struct region *homes[HOOK_COUNT] = { 0 };
	for (size_t i = 0; i < allocator->linker.permanent; i++) {
		const struct region *region = links->items[i].region;
		for (int hook = 0; region && hook < HOOK_COUNT; hook++) {
			struct definition found =
				imports_of(&allocator->linker.imports, region->module)->defines[hook];
			if (found.address && !homes[hook]) {
				homes[hook] = region;
				allocator->real[hook] = (struct function_place){
					found.size ? found.address + region->bias : 0, found.size
				};
			}
		}
	}
	if (homes[HOOK_MALLOC])
		allocator->anchors[1] = *homes[HOOK_MALLOC];
	allocator->home = allocator->anchors[1].module;
	/* Another module's operator new calls malloc, and would be counted twice. But jemalloc leaves
	 * pvalloc to glibc, which serves it from a heap of its own. */
	if (homes[HOOK_PVALLOC] &&
	    imports_of(&allocator->linker.imports, homes[HOOK_PVALLOC]->module)->defines[HOOK_MALLOC].address)
		homes[HOOK_PVALLOC] = homes[HOOK_MALLOC];
	for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
		if (hook_is_allocators(hook) && homes[hook] != homes[HOOK_MALLOC])
			allocator->real[hook] = (struct function_place){ 0 };
	for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
		if (!allocator->real[hook_without_exceptions(hook)].address)
			allocator->real[hook] = (struct function_place){ 0 };
}

static uint64_t padding_in(const struct region *region, size_t page_bytes)
{
	uint64_t end = 0;
	vec_each (segment, &region->module->image.segments) {
		uint64_t segment_end =
			round_up(region->bias + segment->p_vaddr + segment->p_memsz, TRAMPOLINE_BYTES);
		if (segment->p_type == PT_LOAD && region->bias + segment->p_vaddr < region->end &&
		    segment_end > region->start)
			end = MAX(end, segment_end);
	}
	return end && end + TRAMPOLINE_BYTES <= region->end && region->end - end < page_bytes ? end : 0;
}

bool allocator_examine(struct allocator *allocator, const struct process *process, struct space *space,
		       const struct build *python, bool despite_seccomp, struct error *err)
{
	allocator->linker.space = space;
	allocator->despite_seccomp = despite_seccomp;
	if (!space_find_program(space))
		return fail(err, "its program could not be read");
	if (!check_program(allocator, space_find_program(space), err) ||
	    !check_threads(allocator, process, err))
		return false;
	scoped(read_log_deinit) struct read_log log = { .space = space };
	scoped_vec link_vec links = { 0 };
	links_read(&allocator->linker, &log, &links);
	const struct region *program = links.count ? links.items->region : NULL;
	if (!program)
		return fail(err, "its dynamic linker has not finished starting it");
	linker_examine(&allocator->linker, &links);
	find_real(allocator, &links);
	if (allocator->home == program->module)
		return fail(err, "its allocator is linked into the program");
	if (!allocator->real[HOOK_MALLOC].address || !allocator->real[HOOK_FREE].address ||
	    !allocator->real[HOOK_REALLOC].address)
		return fail(err, "no one library provides its malloc, realloc and free");
	if (strstr(allocator->home->path, "san.so") || strstr(allocator->home->path, "libclang_rt."))
		return fail(err, "it runs under a sanitizer");
	pymalloc_examine(&allocator->pymalloc, python, space);
	for (enum hook hook = HOOK_PYTHON_FREE; hook < HOOK_COUNT; hook++)
		allocator->real[hook].address = pymalloc_real(&allocator->pymalloc, hook);
	allocator->anchors[0] = *program;
	module_hold(space->modules, program->module);
	module_hold(space->modules, allocator->home);
	/* Neither of these two is ever unloaded, as a copy in another link namespace may be. */
	vec_each (region, &space->regions)
		for (size_t i = 0; i < COUNT_OF(allocator->anchors) && !allocator->padding; i++)
			if (region->module == allocator->anchors[i].module &&
			    region->bias == allocator->anchors[i].bias)
				allocator->padding = padding_in(region, space->page_bytes);
	return allocator->padding || fail(err, "its code leaves no room for a trampoline");
}

bool allocator_contains(const struct allocator *allocator, uint64_t address)
{
	for (int hook = 0; hook < HOOK_COUNT; hook++)
		if (address - allocator->real[hook].address < allocator->real[hook].size)
			return true;
	return false;
}
