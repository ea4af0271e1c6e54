# Builds the fuzzers and their seeds. scripts/fuzz runs it in a folder within a finished build.

CC = clang
CFLAGS = -std=c11 -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
CPPFLAGS = -D_GNU_SOURCE -I$(ROOT)/src -I.. -I../generated -MMD -MP
LIBS := $(shell sed -n 's/^LIBS = //p' ../Makefile)

FUZZERS := $(basename $(notdir $(wildcard $(ROOT)/tests/fuzz/*.c)))
FOLDERS = base arch arch/* proc space unwind symbols profile maps formats allocators allocators/*
FILES = src/snapshot/snapshot.c src/runtimes/python/line_table.c \
	tests/unit/array_space.c tests/unit/tiny_elf.c tests/unit/tiny_heap.c
SOURCES := $(wildcard $(FOLDERS:%=$(ROOT)/src/%/*.c)) $(FILES:%=$(ROOT)/%)
OBJECTS := $(SOURCES:$(ROOT)/%.c=objects/%.o) profile.pb-c.o

$(FUZZERS): %: objects/tests/fuzz/%.o parsers.a | seeds/%
	$(CC) $(CFLAGS) -o $@ $^ $(LIBS)

proc_files: LIBS += -Wl,--wrap=file_read_text

parsers.a: $(OBJECTS)
	rm -f $@ && $(AR) qcs $@ $^

objects/%.o: $(ROOT)/%.c
	mkdir -p $(@D) && $(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

profile.pb-c.o: ../generated/profile.pb-c.c
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

# Each line but for comments is one input, with printf's escapes.
seeds/%: $(ROOT)/tests/fuzz/seeds/%.txt
	rm -rf $@ && mkdir -p $@ && grep -v '^#' $< | nl | \
		while read -r number line; do env printf %b "$$line" >$@/$$number; done

seeds/read_profile: $(wildcard $(ROOT)/tests/data/*.pb.gz)
	mkdir -p $@ && for saved in $^; do gzip -dc $$saved >$@/$$(basename $$saved .gz); done
	printf '# made up\r\nmain;f<int>;g 12\r\n\r\nmain;f<long> 0.25\n' >$@/folded

-include $(OBJECTS:.o=.d) $(FUZZERS:%=objects/tests/fuzz/%.d)
