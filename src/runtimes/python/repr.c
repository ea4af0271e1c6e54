#include "runtimes/python/repr.h"

#include "base/text.h"
#include "runtimes/python/items.h"
#include "runtimes/python/literal.h"
#include "runtimes/python/members.h"
#include "runtimes/python/number.h"

enum {
	DEPTH_LIMIT = 3,
	ENOUGH_BYTES = 400, /* no item is begun after so many */
	STRING_LIMIT = 256,
	INNER_STRING_LIMIT = 120,
	NAME_LIMIT = 120,
	ATTRIBUTES_SHOWN = 6,
	ATTRIBUTES_READ = 96,
};

struct writer {
	struct types *types;
	struct reader *reader;
	FILE *out;
	uint64_t containers[DEPTH_LIMIT]; /* that are open */
	int depth;
};

static void write_object(struct writer *writer, uint64_t object);

static bool is_full(const struct writer *writer)
{
	return ftell(writer->out) >= ENOUGH_BYTES;
}

/* Only a built-in type's own name proves what it is. */
static bool is_builtin(const struct python_type *type, const char *name)
{
	return !type->on_heap && text_equal(type->name, name);
}

static bool is_constant(const struct python_type *type)
{
	return is_builtin(type, "NoneType") || is_builtin(type, "bool");
}

static bool write_number(struct writer *writer, const struct python_type *type, uint64_t object)
{
	struct reader *reader = writer->reader;
	double value;
	scoped_free char *text = NULL;
	if (type->shape == SHAPE_INT)
		text = long_text(reader, object);
	else if (!is_builtin(type, "float"))
		text = text_format("%lld", (long long)integer_bits(writer->types, object));
	else if (reader->read(reader, at_offset(object, reader->layout->float_value), &value, sizeof value))
		text = float_text(value);
	if (text)
		fprintf(writer->out, "%s%s", text,
			type->shape == SHAPE_INT && reader->layout->version == 207 && *text != '<' ? "L"
												   : "");
	return text;
}

static bool write_string(struct writer *writer, enum shape kind, uint64_t object)
{
	struct reader *reader = writer->reader;
	const struct layout *layout = reader->layout;
	bool old = layout->version == 207;
	struct string_shape shape = { read_word(reader, object, layout->object_length),
				      at_offset(object, layout->bytes_data), 1, .ascii = true };
	const char *prefix = old ? "" : "b";
	if (kind == SHAPE_STRING) {
		shape = string_shape_of(reader, object);
		shape.ascii |= old;
		prefix = old ? "u" : "";
	} else if (kind == SHAPE_BYTEARRAY) {
		shape.data = read_word(reader, object, layout->bytearray_data);
		prefix = "bytearray(b";
	}
	if (!literal_write(reader, prefix, shape, writer->depth ? INNER_STRING_LIMIT : STRING_LIMIT,
			   writer->out))
		return false;
	fputs(kind == SHAPE_BYTEARRAY ? ")" : "", writer->out);
	return true;
}

static void write_items(struct writer *writer, uint64_t container, const struct items *items)
{
	size_t shown = 0;
	bool descends = writer->depth < DEPTH_LIMIT;
	for (int i = 0; i < writer->depth; i++)
		descends &= writer->containers[i] != container;
	if (descends) {
		writer->containers[writer->depth++] = container;
		for (; shown < items->count && !is_full(writer); shown++) {
			fputs(shown ? ", " : "", writer->out);
			if (items->items[shown].key) {
				write_object(writer, items->items[shown].key);
				fputs(": ", writer->out);
			}
			write_object(writer, items->items[shown].value);
		}
		writer->depth--;
	}
	if (shown < items->count || items->has_more)
		fputs(shown ? ", ..." : "...", writer->out);
}

static bool write_container(struct writer *writer, const struct python_type *type, uint64_t object)
{
	struct items items;
	if (!items_read(writer->reader, object, type->shape, &items))
		return false;
	bool old_set = type->shape == SHAPE_SET && writer->reader->layout->version == 207;
	bool empty_set = type->shape == SHAPE_SET && !old_set && !items.count && !items.has_more;
	bool is_call =
		old_set || empty_set || is_builtin(type, "frozenset") || is_builtin(type, "frozendict");
	const char *brackets = type->shape == SHAPE_TUPLE             ? "()"
			       : type->shape == SHAPE_LIST || old_set ? "[]"
								      : "{}";
	if (is_call)
		fprintf(writer->out, "%s(", type->on_heap ? "set" : type->name);
	if (!empty_set) {
		fputc(brackets[0], writer->out);
		write_items(writer, object, &items);
		fprintf(writer->out, "%s%c", type->shape == SHAPE_TUPLE && items.count == 1 ? "," : "",
			brackets[1]);
	}
	fputs(is_call ? ")" : "", writer->out);
	return true;
}

struct attribute {
	char *name;
	uint64_t value;
	int rank;
};

typedef VEC(struct attribute) attribute_vec;

/* Takes over the name, which may be NULL. */
static void consider(struct writer *writer, attribute_vec *attributes, char *name, uint64_t value)
{
	const struct python_type *type = name ? types_of_object(writer->types, value) : NULL;
	if (!type || !(type->is_leaf || is_constant(type) || type->shape == SHAPE_STRING) ||
	    text_starts(name, "__")) {
		free(name);
		return;
	}
	/* What names a request comes first, and what is private or None last. */
	int rank = is_builtin(type, "NoneType") ? -3 : *name == '_' ? -2 : name_interest(name);
	vec_push(attributes,
		 (struct attribute){ name, value, rank * 2 * ATTRIBUTES_READ - (int)attributes->count });
}

static int compare_ranks(const void *left, const void *right)
{
	return COMPARE(((const struct attribute *)right)->rank, ((const struct attribute *)left)->rank);
}

static void write_attributes(struct writer *writer, const struct python_type *type, uint64_t object)
{
	struct reader *reader = writer->reader;
	scoped_vec attribute_vec attributes = { 0 };
	scoped_vec byte_vec name = { 0 };
	struct dict_cursor entries = attributes_open(reader, object, &(uint64_t){ 0 });
	entries.count = MIN(entries.count, (reader->layout->version == 207 ? 6 : 1) * ATTRIBUTES_READ);
	for (struct dict_item item; attributes.count < ATTRIBUTES_READ && dict_next(&entries, &item);
	     name.count = 0)
		if (string_append(reader, item.key, &name))
			consider(writer, &attributes, text_copy((char *)name.items), item.value);
	struct member_cursor members = members_open(reader, type->address, object);
	struct member member;
	for (int i = 0; i < ATTRIBUTES_READ && member_next(&members, &member); i++)
		consider(writer, &attributes, c_string_read(reader, member.name), member.value);
	vec_sort(&attributes, compare_ranks);
	size_t shown = 0;
	writer->containers[writer->depth++] = object;
	for (; shown < MIN(attributes.count, ATTRIBUTES_SHOWN) && !is_full(writer); shown++) {
		fprintf(writer->out, " %.*s=", NAME_LIMIT, attributes.items[shown].name);
		write_object(writer, attributes.items[shown].value);
	}
	writer->depth--;
	fputs(shown < attributes.count ? " ..." : "", writer->out);
	vec_each (attribute, &attributes)
		free(attribute->name);
}

static void write_instance(struct writer *writer, struct python_type *type, uint64_t object)
{
	struct reader *reader = writer->reader;
	const struct python_type *as_class =
		type->shape == SHAPE_TYPE ? types_find(writer->types, object) : NULL;
	uint64_t name_object = is_builtin(type, "function")
				       ? read_word(reader, object, reader->layout->function_name)
			       : is_builtin(type, "module") ? attribute_find(reader, object, "__name__")
							    : 0;
	scoped_vec byte_vec name = { 0 };
	if (as_class) {
		fprintf(writer->out, "<class '%.*s'>", NAME_LIMIT, as_class->name);
		return;
	}
	fprintf(writer->out, "<%.*s", NAME_LIMIT, types_listed(writer->types, type, object)->name);
	if (name_object && string_append(reader, name_object, &name))
		fprintf(writer->out, " %.*s", NAME_LIMIT, name.items);
	else if (writer->depth <= 1)
		write_attributes(writer, type, object);
	fputc('>', writer->out);
}

/* False if it is damaged. */
static bool write_contents(struct writer *writer, const struct python_type *type, uint64_t object)
{
	switch (type->shape) {
	case SHAPE_STRING:
	case SHAPE_BYTES:
	case SHAPE_BYTEARRAY:
		return write_string(writer, type->shape, object);
	case SHAPE_TUPLE:
	case SHAPE_LIST:
	case SHAPE_SET:
	case SHAPE_DICT:
		return write_container(writer, type, object);
	default:
		return write_number(writer, type, object);
	}
}

static bool has_contents(const struct python_type *type)
{
	static const enum shape shapes[] = { SHAPE_INT,   SHAPE_STRING, SHAPE_BYTES, SHAPE_BYTEARRAY,
					     SHAPE_TUPLE, SHAPE_LIST,   SHAPE_SET,   SHAPE_DICT };
	for (size_t i = 0; i < COUNT_OF(shapes); i++)
		if (type->shape == shapes[i])
			return true;
	return type->is_leaf;
}

static void write_object(struct writer *writer, uint64_t object)
{
	struct reader *reader = writer->reader;
	struct python_type *type = types_of_object(writer->types, object);
	if (!type) {
		fputs(REPR_UNREADABLE, writer->out);
	} else if (is_constant(type)) {
		bool truth = type->shape == SHAPE_INT
				     ? integer_bits(writer->types, object)
				     : read_word(reader, object, reader->layout->object_length);
		fputs(is_builtin(type, "NoneType") ? "None" : truth ? "True" : "False", writer->out);
	} else if (has_contents(type)) {
		/* A subclass may mean something else by its contents, so it is named. */
		bool derived = type->on_heap || strchr(type->name, '.');
		if (derived)
			fprintf(writer->out, "<%.*s ", NAME_LIMIT, type->name);
		if (!write_contents(writer, type, object))
			fputs(REPR_UNREADABLE, writer->out);
		fputs(derived ? ">" : "", writer->out);
	} else {
		write_instance(writer, type, object);
	}
}

char *repr_of(struct types *types, uint64_t object)
{
	char *text = NULL;
	size_t size;
	struct writer writer = { types, types->reader, .out = open_memstream(&text, &size) };
	if (!writer.out)
		out_of_memory();
	write_object(&writer, object);
	if (fclose(writer.out))
		out_of_memory();
	return text;
}
