/* Reads the input as a core file, or as damage to a small valid one, and then all the memory that it maps. */
#include "fuzz.h"
#include "maps/core.h"
#include "space/core_space.h"
#include "space/core_title.h"

#include <signal.h>

enum { PROGRAM = 0x400000, STACK = 0x7ff000, PAGE = MIN_PAGE_BYTES };

struct note_start {
	Elf64_Nhdr header;
	char owner[8];
};

// clang-format off
struct sample_core {
	Elf64_Ehdr header;
	Elf64_Phdr segments[4];
	struct __attribute__((packed)) {
		struct note_start status_start;  uint32_t status[84];
		struct note_start process_start; uint32_t process[10]; char names[96];
		struct note_start signal_start;  uint32_t signal;
		struct note_start auxv_start;    uint64_t auxv[8];
		struct note_start files_start;   uint64_t files[8]; char paths[8];
	} notes;
	/* These two are each the start of a page, which runs on into what follows. */
	struct { uint64_t vectors[12]; char random[16], strings[32]; } stack;
	struct { Elf64_Ehdr header; Elf64_Phdr segments[2]; } program;
	char rest[2 * PAGE];
};

#define AT(field) offsetof(struct sample_core, field)
#define SIZE(field) sizeof ((struct sample_core *)0)->field
#define NOTE(type, size) { { sizeof "CORE", size, type }, "CORE" }
#define HEADER(type, count) { { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB }, type, host_arch->elf_machine, \
	.e_phoff = sizeof(Elf64_Ehdr), .e_phentsize = sizeof(Elf64_Phdr), .e_phnum = (count) }
#define AUXV AT_RANDOM, STACK + 96, AT_PLATFORM, STACK + 112, AT_ENTRY, PROGRAM + PAGE, AT_NULL, 0

static struct sample_core sample_core(void)
{
	return (struct sample_core){
		HEADER(ET_CORE, 4),
		{ { PT_NOTE, 0, AT(notes), .p_filesz = SIZE(notes) },
		  { PT_LOAD, PF_R, AT(program), PROGRAM, 0, PAGE, PAGE },
		  { PT_LOAD, PF_R | PF_X, AT(rest), PROGRAM + PAGE, 0, PAGE, PAGE },
		  { PT_LOAD, PF_R | PF_W, AT(stack), STACK, 0, PAGE, PAGE } },
		{ NOTE(NT_PRSTATUS, SIZE(notes.status)), { [3] = SIGSEGV, [8] = 7 },
		  NOTE(NT_PRPSINFO, SIZE(notes.process) + SIZE(notes.names)), { [6] = 7 }, { 'p', [16] = 'p' },
		  NOTE(NT_SIGINFO, SIZE(notes.signal)), SIGSEGV,
		  NOTE(NT_AUXV, SIZE(notes.auxv)), { AUXV },
		  NOTE(NT_FILE, SIZE(notes.files) + SIZE(notes.paths)),
		  { 2, PAGE, PROGRAM, PROGRAM + PAGE, 0, PROGRAM + PAGE, PROGRAM + 2 * PAGE, 1 }, "/pp\0/pp" },
		{ { 1, STACK + 116, 0, 0, AUXV }, "", "cpu\0p titled" },
		{ HEADER(ET_EXEC, 2),
		  { { PT_LOAD, PF_R, 0, PROGRAM, 0, PAGE, PAGE },
		    { PT_LOAD, PF_R | PF_X, PAGE, PROGRAM + PAGE, 0, PAGE, PAGE } } },
	};
}
// clang-format on

/* By threes of a two-byte offset and a byte; a byte that is left over cuts the file short. */
static int damaged_core(struct input input)
{
	struct sample_core core = sample_core();
	for (struct input three; input.size >= 3;) {
		three = take(&input, 3);
		((uint8_t *)&core)[(three.bytes[0] | (size_t)three.bytes[1] << 8) % AT(rest)] =
			three.bytes[2];
	}
	return file_of((const uint8_t *)&core,
		       input.size ? sizeof core * take_byte(&input) / 256 : sizeof core);
}

static void read_space(struct core *core, bool intact)
{
	static struct modules modules;
	if (!modules.items)
		modules_init(&modules);
	modules.copied_from_core = 0;
	/* No directory, so that the input's paths lead nowhere. */
	scoped(space_deinit) struct space space = space_of_core(core, root_open_path(""), &modules);
	module_vec retired = modules_retire(&modules, true);
	modules_release(&modules, &retired);
	space_refresh_modules(&space);
	EXPECT(!intact || space_find_program(&space));
	uint64_t end = 0;
	vec_each (each, &core->maps.mappings) {
		EXPECT(end <= each->mapping.start && each->mapping.start < each->mapping.end);
		end = each->mapping.end;
		EXPECT(each->dumped <= end - each->mapping.start);
		uint8_t bytes[64];
		EXPECT(space_read_some(&space, each->mapping.start, bytes, sizeof bytes) <= sizeof bytes);
		EXPECT(space_read_some(&space, end - 8, bytes, sizeof bytes) <= 8 ||
		       vec_find_range(&core->file.memory, end) ||
		       vec_find_range(&core->file.memory, end - 8));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct input input = { bytes, size };
	bool is_raw = take_byte(&input) == 'r', intact = !is_raw && !input.size;
	struct error err;
	scoped_core core;
	if (!core_init(&core, is_raw ? file_of(input.bytes, input.size) : damaged_core(input), &err)) {
		EXPECT(!intact);
		return 0;
	}
	EXPECT(!intact || (core.process.fatal_signal == SIGSEGV && !core.notes.count));
	read_space(&core, intact);
	scoped_profile profile;
	profile_init(&profile);
	profile_add_core_columns(&profile);
	scoped(usages_deinit) struct usages usages = { 0 };
	core_list_usages(&core, &usages, &profile);
	vec_each (usage, &usages.all)
		usage_add_to_profile(usage, 0, &profile);
	scoped_free char *title = core_title(&core);
	EXPECT(!intact || strcmp(title, "p titled") == 0);
	return 0;
}
