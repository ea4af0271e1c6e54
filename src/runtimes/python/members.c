#include "runtimes/python/members.h"

enum { BASE_LIMIT = 64, MEMBER_LIMIT = 1024, HEADER_BYTES = 16, OBJECT = 6, OBJECT_OR_NULL = 16 };

/* PyMemberDef, which is part of the stable ABI. */
struct definition {
	uint64_t name;
	int32_t type;
	int64_t offset, flags;
	uint64_t documentation;
};

struct member_cursor members_open(struct reader *reader, uint64_t type, uint64_t object)
{
	return (struct member_cursor){ reader, object, type,
				       .next = read_word(reader, type, reader->layout->type_members) };
}

bool member_next(struct member_cursor *cursor, struct member *member)
{
	struct reader *reader = cursor->reader;
	while (cursor->type && cursor->bases < BASE_LIMIT) {
		struct definition found;
		if (!cursor->next || cursor->members++ == MEMBER_LIMIT ||
		    !reader->read(reader, cursor->next, &found, sizeof found) || !found.name) {
			cursor->type = read_word(reader, cursor->type, reader->layout->type_base);
			cursor->next = read_word(reader, cursor->type, reader->layout->type_members);
			cursor->members = 0;
			cursor->bases++;
			continue;
		}
		cursor->next += sizeof found;
		if ((found.type == OBJECT || found.type == OBJECT_OR_NULL) && found.offset >= HEADER_BYTES) {
			*member = (struct member){
				found.name, read_word(reader, cursor->object + (uint64_t)found.offset, 0),
				(int)found.offset
			};
			return true;
		}
	}
	return false;
}
