#include "symbols/method_names.h"

#include <ctype.h>

/* A method's flags hold one of METH_VARARGS, METH_NOARGS, METH_O and METH_FASTCALL. */
enum { DATA_LIMIT_BYTES = 16 << 20, FLAGS_LIMIT = 0x400, CONVENTION_FLAGS = 0x8d };

/* PyMethodDef, which is the same in every version. */
struct method {
	uint64_t name, function, flags, documentation;
};

static bool lies_in(const struct image *image, uint64_t address, uint32_t flags)
{
	vec_each (segment, &image->segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
		    address - segment->p_vaddr < segment->p_filesz)
			return address != 0;
	return false;
}

static bool read_identifier(const struct module *module, uint64_t address, char *name, size_t size)
{
	name[module_read_some(module, address, name, size - 1)] = 0;
	for (const char *c = name; *c; c++)
		if (!isalnum((unsigned char)*c) && *c != '_')
			return false;
	return *name;
}

void symtab_add_python_methods(struct symtab *symtab, const struct module *module)
{
	const struct image *image = &module->image;
	vec_each (segment, &image->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W) ||
		    segment->p_filesz > DATA_LIMIT_BYTES)
			continue;
		scoped_free uint8_t *data = allocate(segment->p_filesz, 1);
		size_t size = module_read_some(module, round_up(segment->p_vaddr, sizeof(uint64_t)), data,
					       segment->p_filesz);
		struct method method;
		for (size_t at = 0; at + sizeof method <= size; at += sizeof(uint64_t)) {
			char name[64];
			memcpy(&method, data + at, sizeof method);
			if (method.flags < FLAGS_LIMIT && method.flags & CONVENTION_FLAGS &&
			    lies_in(image, method.function, PF_X) &&
			    (!method.documentation || lies_in(image, method.documentation, PF_R)) &&
			    lies_in(image, method.name, PF_R) &&
			    read_identifier(module, method.name, name, sizeof name))
				symtab_add_guess(symtab, method.function, name);
		}
	}
}
