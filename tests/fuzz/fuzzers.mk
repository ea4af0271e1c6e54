# Builds the fuzzers and their seeds. scripts/fuzz runs it in a folder within a finished build.

CC = clang
CFLAGS = -std=c11 -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
CPPFLAGS = -D_GNU_SOURCE -I$(ROOT)/src -I.. -I../generated -MMD -MP
LIBS := $(shell sed -n 's/^LIBS = //p' ../Makefile)

FUZZERS := $(basename $(notdir $(wildcard $(ROOT)/tests/fuzz/*.c)))
FOLDERS = base profile formats
SOURCES := $(wildcard $(FOLDERS:%=$(ROOT)/src/%/*.c)) $(ROOT)/src/snapshot/snapshot.c
OBJECTS := $(SOURCES:$(ROOT)/%.c=objects/%.o) profile.pb-c.o

$(FUZZERS): %: objects/tests/fuzz/%.o parsers.a | seeds/%
	$(CC) $(CFLAGS) -o $@ $^ $(LIBS)

parsers.a: $(OBJECTS)
	rm -f $@ && $(AR) qcs $@ $^

objects/%.o: $(ROOT)/%.c
	mkdir -p $(@D) && $(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

profile.pb-c.o: ../generated/profile.pb-c.c
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

seeds/read_profile: $(wildcard $(ROOT)/tests/data/*.pb.gz)
	mkdir -p $@ && for saved in $^; do gzip -dc $$saved >$@/$$(basename $$saved .gz); done

-include $(OBJECTS:.o=.d) $(FUZZERS:%=objects/tests/fuzz/%.d)
