#include "tiny_elf.h"
#include "arch/x86_64/x86_64.h"

#include "arch/arch.h"

#include <dwarf.h>
#include <elf.h>

void tiny_append(struct tiny_elf *elf, enum tiny_section section, const void *bytes, size_t size)
{
	size = MIN(size, TINY_PAGE_BYTES - elf->sizes[section]);
	memcpy(elf->pages[section] + elf->sizes[section], bytes, size);
	elf->sizes[section] += size;
}

static void append_32(struct tiny_elf *elf, enum tiny_section section, uint64_t value)
{
	tiny_append(elf, section, &(uint32_t){ (uint32_t)value }, sizeof(uint32_t));
}

/* Returns the text's offset. */
static uint32_t append_text(struct tiny_elf *elf, enum tiny_section section, const char *text)
{
	size_t offset = elf->sizes[section];
	tiny_append(elf, section, text, strlen(text) + 1);
	return (uint32_t)offset;
}

static void add_common_entry(struct tiny_elf *elf, enum tiny_section section)
{
	enum { SP = 7, RETURN = 16, MINUS_8 = 0x78 };
	static const uint8_t eh[] = { 0,
				      0,
				      0,
				      0,
				      1,
				      'z',
				      'R',
				      0,
				      1,
				      MINUS_8,
				      RETURN,
				      1,
				      DW_EH_PE_pcrel | DW_EH_PE_sdata4 },
			     debug[] = { 0xff, 0xff, 0xff, 0xff, 1, 0, 1, MINUS_8, RETURN },
			     program[] = { DW_CFA_def_cfa, SP, 8, DW_CFA_offset | RETURN, 1 };
	size_t size = section == TINY_EH_FRAME ? sizeof eh : sizeof debug;
	append_32(elf, section, size + sizeof program);
	tiny_append(elf, section, section == TINY_EH_FRAME ? eh : debug, size);
	tiny_append(elf, section, program, sizeof program);
}

void tiny_add_frames(struct tiny_elf *elf, enum tiny_section section, uint64_t start, uint32_t size,
		     const void *program, size_t program_size)
{
	if (!elf->sizes[section])
		add_common_entry(elf, section);
	if (section == TINY_EH_FRAME) {
		append_32(elf, section, 3 * sizeof(uint32_t) + 1 + program_size);
		append_32(elf, section, elf->sizes[section]);
		append_32(elf, section, start - tiny_address(section) - elf->sizes[section]);
		append_32(elf, section, size);
		append_text(elf, section, ""); /* the size of its augmentation */
	} else {
		const uint64_t range[] = { start, size };
		append_32(elf, section, sizeof(uint32_t) + sizeof range + program_size);
		append_32(elf, section, 0);
		tiny_append(elf, section, range, sizeof range);
	}
	tiny_append(elf, section, program, program_size);
}

void tiny_index_frames(struct tiny_elf *elf)
{
	static const uint8_t encodings[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					     DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	uint64_t frames = tiny_address(TINY_EH_FRAME) - tiny_address(TINY_EH_FRAME_HDR);
	scoped_vec word_vec entries = { 0 };
	struct {
		uint32_t length, cie, function;
	} entry;
	for (size_t at = 0; at + sizeof entry <= elf->sizes[TINY_EH_FRAME];
	     at += sizeof entry.length + entry.length) {
		memcpy(&entry, elf->pages[TINY_EH_FRAME] + at, sizeof entry);
		if (entry.cie)
			vec_push(&entries,
				 (frames + at) << 32 | (uint32_t)(frames + at + 8 + entry.function));
	}
	tiny_append(elf, TINY_EH_FRAME_HDR, encodings, sizeof encodings);
	append_32(elf, TINY_EH_FRAME_HDR, frames - sizeof encodings);
	append_32(elf, TINY_EH_FRAME_HDR, entries.count);
	vec_each (pair, &entries)
		tiny_append(elf, TINY_EH_FRAME_HDR, pair, sizeof *pair);
}

void tiny_add_symbol(struct tiny_elf *elf, const char *name, uint64_t start, uint64_t size, int binding)
{
	Elf64_Sym symbol = { .st_name = append_text(elf, TINY_STRTAB, name),
			     .st_info = (uint8_t)ELF64_ST_INFO(binding, STT_FUNC),
			     .st_shndx = TINY_TEXT,
			     .st_value = start,
			     .st_size = size };
	tiny_append(elf, TINY_SYMTAB, &symbol, sizeof symbol);
}

/* Pairs of a change from -1, in zigzag form, and the bytes of code that the value holds for. */
static uint32_t append_go_values(struct tiny_elf *elf, size_t base, int first, int second, uint32_t size)
{
	size_t offset = elf->sizes[TINY_GOPCLNTAB] - base;
	const uint8_t pairs[] = { (uint8_t)(2 * (first + 1)), (uint8_t)(size / 2),
				  (uint8_t)(2 * (second - first)), (uint8_t)(size / 2), 0 };
	tiny_append(elf, TINY_GOPCLNTAB, pairs, sizeof pairs);
	return (uint32_t)offset;
}

static void append_go_slice(struct tiny_elf *elf, size_t offset, size_t length)
{
	const uint64_t slice[] = { tiny_address(TINY_GOPCLNTAB) + offset, length, length };
	tiny_append(elf, TINY_GO_MODULE, slice, sizeof slice);
}

void tiny_add_go_table(struct tiny_elf *elf, const char *const *names, uint32_t count, uint32_t size)
{
	enum { HEADER_WORDS = 9, RANGE_BYTES = 8, RECORD_WORDS = 18, INLINED_BYTES = 16, FRAME_BYTES = 24 };
	const size_t *end = &elf->sizes[TINY_GOPCLNTAB];
	uint64_t header[HEADER_WORDS] = { 0x08010000fffffff1, count, 1 };
	tiny_append(elf, TINY_GOPCLNTAB, header, sizeof header);
	size_t texts = *end;
	append_text(elf, TINY_GOPCLNTAB, "main.inlined");
	uint32_t name = (uint32_t)(*end - texts);
	for (uint32_t i = 0; i < count; i++)
		append_text(elf, TINY_GOPCLNTAB, names[i]);
	size_t units = *end;
	append_32(elf, TINY_GOPCLNTAB, 0);
	size_t files = append_text(elf, TINY_GOPCLNTAB, "main.go"),
	       values = append_text(elf, TINY_GOPCLNTAB, "");
	uint32_t frames = append_go_values(elf, values, 0, FRAME_BYTES, size),
		 file = append_go_values(elf, values, 0, 0, 2 * size),
		 lines = append_go_values(elf, values, 11, 21, size),
		 inlined = append_go_values(elf, values, -1, 0, size);
	size_t tree = *end;
	tiny_append(elf, TINY_GOPCLNTAB, (const uint32_t[]){ [3] = 20 }, INLINED_BYTES);
	size_t functions = *end;
	for (uint32_t i = 0; i <= count; i++) {
		append_32(elf, TINY_GOPCLNTAB, i * size);
		append_32(elf, TINY_GOPCLNTAB,
			  (count + 1) * RANGE_BYTES + i * RECORD_WORDS * sizeof(uint32_t));
	}
	for (uint32_t i = 0; i < count; name += (uint32_t)strlen(names[i++]) + 1) {
		const uint32_t record[RECORD_WORDS] = { i * size, name, 0, 0,  frames,  file,
							lines,    3,    0, 10, 4 << 24, [13] = inlined };
		tiny_append(elf, TINY_GOPCLNTAB, record, sizeof record);
	}
	header[4] = texts;
	header[8] = functions;
	memcpy(elf->pages[TINY_GOPCLNTAB], header, sizeof header);

	tiny_append(elf, TINY_GO_MODULE, &(uint64_t){ tiny_address(TINY_GOPCLNTAB) }, sizeof(uint64_t));
	append_go_slice(elf, texts, units - texts);
	append_go_slice(elf, units, 1);
	append_go_slice(elf, files, values - files);
	append_go_slice(elf, values, tree - values);
	append_go_slice(elf, functions, *end - functions);
	append_go_slice(elf, functions, count + 1);
	const uint64_t rest[] = { [1] = tiny_address(TINY_TEXT),
				  [3] = tiny_address(TINY_TEXT),
				  [21] = tiny_address(TINY_GOPCLNTAB) + tree };
	tiny_append(elf, TINY_GO_MODULE, rest, sizeof rest);
}

void tiny_finish(struct tiny_elf *elf)
{
	static const char *const names[TINY_PAGES] = {
		"",        ".text",   ".eh_frame",  ".eh_frame_hdr", ".debug_frame",
		".symtab", ".strtab", ".gopclntab", ".go.module",    ".shstrtab"
	};
	struct headers {
		Elf64_Ehdr file;
		Elf64_Phdr segments[2];
		Elf64_Shdr sections[TINY_PAGES];
	} headers = {
		.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				       EV_CURRENT },
			  .e_type = ET_DYN,
			  .e_machine = x86_64_arch.elf_machine,
			  .e_version = EV_CURRENT,
			  .e_phoff = offsetof(struct headers, segments),
			  .e_shoff = offsetof(struct headers, sections),
			  .e_phentsize = sizeof(Elf64_Phdr),
			  .e_phnum = elf->sizes[TINY_EH_FRAME_HDR] ? 2 : 1,
			  .e_shentsize = sizeof(Elf64_Shdr),
			  .e_shnum = TINY_PAGES,
			  .e_shstrndx = TINY_SHSTRTAB },
		.segments = { { .p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_filesz = sizeof elf->pages },
			      { .p_type = PT_GNU_EH_FRAME, .p_vaddr = tiny_address(TINY_EH_FRAME_HDR) } },
	};
	append_text(elf, TINY_SHSTRTAB, "");
	for (enum tiny_section i = TINY_TEXT; i < TINY_PAGES; i++) {
		if (!elf->sizes[i])
			continue;
		uint32_t name = append_text(elf, TINY_SHSTRTAB, names[i]);
		bool is_text = i == TINY_STRTAB || i == TINY_SHSTRTAB;
		headers.sections[i] = (Elf64_Shdr){
			.sh_name = name,
			.sh_type = i == TINY_SYMTAB ? SHT_SYMTAB
				   : is_text        ? SHT_STRTAB
						    : SHT_PROGBITS,
			.sh_addr = tiny_address(i),
			.sh_offset = tiny_address(i),
			.sh_size = elf->sizes[i],
			.sh_link = i == TINY_SYMTAB ? TINY_STRTAB : 0,
		};
	}
	memcpy(elf->pages[0], &headers, sizeof headers);
}
