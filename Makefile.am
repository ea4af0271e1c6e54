AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(builddir)/generated $(LIBRARY_CFLAGS)
ARFLAGS = cr
AM_CFLAGS = -std=c11 -pthread $(WARNINGS)

bin_PROGRAMS = pidprof
pidprof_SOURCES = src/main.c
pidprof_LDADD = libpidprof.a

dist_man_MANS = share/pidprof.1
dist_doc_DATA = README examples/policy.json
completiondir = $(datadir)/bash-completion/completions

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(completiondir)" "$(DESTDIR)$(docdir)/docs"
	$(INSTALL_DATA) $(srcdir)/share/pidprof.bash "$(DESTDIR)$(completiondir)/pidprof"
	$(INSTALL_DATA) $(srcdir)/docs/* "$(DESTDIR)$(docdir)/docs"

uninstall-local:
	rm -f "$(DESTDIR)$(completiondir)/pidprof"
	for page in $(srcdir)/docs/*; do rm -f "$(DESTDIR)$(docdir)/docs/$${page##*/}"; done

# Everything but main, so that tests can link it.
noinst_LIBRARIES = libpidprof.a
libpidprof_a_SOURCES = \
	src/base/alloc.c src/base/alloc.h \
	src/base/arena.c src/base/arena.h \
	src/base/clock.h \
	src/base/error.c src/base/error.h \
	src/base/file.c src/base/file.h \
	src/base/host.c src/base/host.h \
	src/base/lazy_copy.c src/base/lazy_copy.h \
	src/base/new_file.c src/base/new_file.h \
	src/base/path_walk.c src/base/path_walk.h \
	src/base/program.c src/base/program.h \
	src/base/quantity.c src/base/quantity.h \
	src/base/random.h \
	src/base/rlimits.c src/base/rlimits.h \
	src/base/span.h \
	src/base/table.c src/base/table.h \
	src/base/text.c src/base/text.h \
	src/base/vec.h \
	src/base/worker.c src/base/worker.h \
	src/census/census.c src/census/census.h \
	src/census/count.c src/census/count.h \
	src/census/marks.c src/census/marks.h \
	src/census/memory.c src/census/memory.h \
	src/census/paths.c src/census/paths.h \
	src/census/pause.c src/census/pause.h \
	src/census/pool.c src/census/pool.h \
	src/census/referents.c src/census/referents.h \
	src/census/retainers.c src/census/retainers.h \
	src/census/roots.c src/census/roots.h \
	src/census/sizes.c src/census/sizes.h \
	src/census/slots.c src/census/slots.h \
	src/census/types.c src/census/types.h \
	src/cli/capture.c src/cli/capture.h \
	src/cli/capture_options.c \
	src/cli/commands.c src/cli/commands.h \
	src/cli/dump.c \
	src/cli/events.c src/cli/events.h \
	src/cli/fallback.c src/cli/fallback.h \
	src/cli/file_sets.c src/cli/file_sets.h \
	src/cli/heap.c \
	src/cli/help.c src/cli/help.h \
	src/cli/intervals.h \
	src/cli/maps.c \
	src/cli/objects.c \
	src/cli/options.c src/cli/options.h \
	src/cli/outputs.c src/cli/outputs.h \
	src/cli/record.c \
	src/cli/report.c \
	src/cli/say.c src/cli/say.h \
	src/cli/screen.c src/cli/screen.h \
	src/cli/survey.c src/cli/survey.h \
	src/cli/top.c \
	src/cli/top_choices.c src/cli/top_choices.h \
	src/cli/top_figures.c src/cli/top_figures.h \
	src/cli/top_page.c src/cli/top_page.h \
	src/cli/trend.c src/cli/trend.h \
	src/cli/view_options.c \
	src/formats/call_table.c src/formats/call_table.h \
	src/formats/callgrind.c \
	src/formats/csv.c \
	src/formats/dot.c \
	src/formats/folded.c \
	src/formats/format.c src/formats/format.h \
	src/formats/html.c \
	src/formats/json.h \
	src/formats/legacy_heap.c \
	src/formats/listing.c src/formats/listing.h \
	src/formats/picture.c \
	src/formats/pprof.h \
	src/formats/pprof_decode.c \
	src/formats/pprof_read.c \
	src/formats/pprof_write.c \
	src/formats/pstats.c \
	src/formats/speedscope.c \
	src/formats/stats.c \
	src/formats/summary.c src/formats/summary.h \
	src/formats/thread_stacks.c \
	src/formats/tree.c \
	src/heap/allocator.c src/heap/allocator.h \
	src/heap/callers.c src/heap/callers.h \
	src/heap/growth.c src/heap/growth.h \
	src/heap/imports.c src/heap/imports.h \
	src/heap/install.c src/heap/install.h \
	src/heap/ledger.c src/heap/ledger.h \
	src/heap/links.c src/heap/links.h \
	src/heap/live.c src/heap/live.h \
	src/heap/mappings.c src/heap/mappings.h \
	src/heap/slot_plan.c src/heap/slot_plan.h \
	src/heap/slots.c src/heap/slots.h \
	src/heap/throttle.c src/heap/throttle.h \
	src/heap/tracker.c src/heap/tracker.h \
	src/heap/unload_lock.c src/heap/unload_lock.h \
	src/profile/columns.c src/profile/columns.h \
	src/profile/filter.c src/profile/filter.h \
	src/profile/graph.c src/profile/graph.h \
	src/profile/merge.c src/profile/merge.h \
	src/profile/mixed.c src/profile/mixed.h \
	src/profile/nodes.c src/profile/nodes.h \
	src/profile/pattern.c src/profile/pattern.h \
	src/profile/policy.h \
	src/profile/policy_apply.c \
	src/profile/policy_read.c \
	src/profile/profile.c src/profile/profile.h \
	src/profile/totals.c src/profile/totals.h \
	src/profile/view.c src/profile/view.h \
	src/python/build.c src/python/build.h \
	src/python/builds.c src/python/builds.h \
	src/python/codes.c src/python/codes.h \
	src/python/dict.c src/python/dict.h \
	src/python/frames.c src/python/frames.h \
	src/python/layout.c src/python/layout.h \
	src/python/line_table.c src/python/line_table.h \
	src/python/page_cache.c src/python/page_cache.h \
	src/python/reader.h \
	src/python/stacks.c src/python/stacks.h \
	src/python/str.c src/python/str.h \
	src/python/threads.c src/python/threads.h \
	src/sampler/batch.c src/sampler/batch.h \
	src/sampler/copy_plan.c src/sampler/copy_plan.h \
	src/sampler/family.c src/sampler/family.h \
	src/sampler/interleave.c src/sampler/interleave.h \
	src/sampler/ledger.c src/sampler/ledger.h \
	src/sampler/look.c src/sampler/look.h \
	src/sampler/naming.c src/sampler/naming.h \
	src/sampler/observer.c src/sampler/observer.h \
	src/sampler/priority.c src/sampler/priority.h \
	src/sampler/raw_stack.c src/sampler/raw_stack.h \
	src/sampler/request.c src/sampler/request.h \
	src/sampler/roster.c src/sampler/roster.h \
	src/sampler/sampler.c src/sampler/sampler.h \
	src/sampler/schedule.c src/sampler/schedule.h \
	src/sampler/seat.c src/sampler/seat.h \
	src/sampler/seat_guard.c src/sampler/seat_guard.h \
	src/sampler/snapshot.c src/sampler/snapshot.h \
	src/sampler/tally.c src/sampler/tally.h \
	src/sampler/tick.c src/sampler/tick.h \
	src/sampler/wait_watch.c src/sampler/wait_watch.h \
	src/symbols/debug_file.c src/symbols/debug_file.h \
	src/symbols/debug_info.c src/symbols/debug_info.h \
	src/symbols/demangle.c src/symbols/demangle.h \
	src/symbols/die_name.c src/symbols/die_name.h \
	src/symbols/go_table.c src/symbols/go_table.h \
	src/symbols/method_names.c src/symbols/method_names.h \
	src/symbols/perf_map.c src/symbols/perf_map.h \
	src/symbols/source_frame.h \
	src/symbols/symbolizer.c src/symbols/symbolizer.h \
	src/symbols/symtab.c src/symbols/symtab.h \
	src/target/access.c src/target/access.h \
	src/target/call_repair.c src/target/call_repair.h \
	src/target/children.c \
	src/target/code_map.c src/target/code_map.h \
	src/target/descriptor.c src/target/descriptor.h \
	src/target/dynamic.c src/target/dynamic.h \
	src/target/elf_file.c src/target/elf_file.h \
	src/target/fde_index.c src/target/fde_index.h \
	src/target/hold.c src/target/hold.h \
	src/target/image.c src/target/image.h \
	src/target/instruction.c src/target/instruction.h \
	src/target/kernel.c src/target/kernel.h \
	src/target/maps.c src/target/maps.h \
	src/target/memory.c src/target/memory.h \
	src/target/module.c src/target/module.h \
	src/target/pagemap.c src/target/pagemap.h \
	src/target/proc_field.c src/target/proc_field.h \
	src/target/process.c src/target/process.h \
	src/target/read_log.c src/target/read_log.h \
	src/target/registers.h \
	src/target/remote_call.c src/target/remote_call.h \
	src/target/root.c src/target/root.h \
	src/target/sections.c src/target/sections.h \
	src/target/stat_line.c src/target/stat_line.h \
	src/target/stop.c src/target/stop.h \
	src/target/stop_ease.c src/target/stop_ease.h \
	src/target/stopper.c src/target/stopper.h \
	src/target/syscalls.c src/target/syscalls.h \
	src/target/thread.c src/target/thread.h \
	src/unwind/code_walk.c src/unwind/code_walk.h \
	src/unwind/cursor.h \
	src/unwind/debug_frame.c src/unwind/debug_frame.h \
	src/unwind/eh_frame.c src/unwind/eh_frame.h \
	src/unwind/recover.c src/unwind/recover.h \
	src/unwind/rule.c src/unwind/rule.h \
	src/unwind/sites.c src/unwind/sites.h \
	src/unwind/stack_copy.c src/unwind/stack_copy.h \
	src/unwind/unwinder.c src/unwind/unwinder.h

nodist_libpidprof_a_SOURCES = generated/profile.pb-c.c

PAGE = src/formats/page/page.html src/formats/page/page.css src/formats/page/page.js
PAGE_BYTES = generated/page.html.inc generated/page.css.inc generated/page.js.inc
BUILT_SOURCES = generated/syscall_names.inc generated/profile.pb-c.c generated/stub.inc $(PAGE_BYTES)
CLEANFILES = $(BUILT_SOURCES) generated/profile.pb-c.h generated/stub.elf generated/stub.bin
DISTCLEANFILES = argp/argp.h

generated/profile.pb-c.c: src/formats/profile.proto
	$(AM_V_GEN)$(MKDIR_P) generated && \
		$(PROTOC) --proto_path=$(srcdir)/src/formats --c_out=generated $(srcdir)/src/formats/profile.proto

# A file's bytes and a NUL, as the body of a C array.
AS_BYTES = { od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' && echo 0; }

$(PAGE_BYTES): $(PAGE)
	$(AM_V_GEN)$(MKDIR_P) generated && $(AS_BYTES) < $(srcdir)/src/formats/page/`basename $@ .inc` > $@

# The code that runs in the target. It depends on these flags, tail calls above all, so CFLAGS do not apply.
STUB = src/heap/stub/stub.c src/heap/stub/area.h src/heap/stub/stub.ld
STUB_FLAGS = -std=gnu11 -O2 -ffreestanding -fPIE -fno-builtin -fno-stack-protector -fno-omit-frame-pointer \
	-momit-leaf-frame-pointer -foptimize-sibling-calls -fno-asynchronous-unwind-tables -fcf-protection=branch \
	-mgeneral-regs-only -nostdlib -static -Wl,--build-id=none,--entry=0

generated/stub.inc: $(STUB)
	$(AM_V_GEN)$(MKDIR_P) generated && \
		$(CC) $(STUB_FLAGS) $(WARNINGS) -T $(srcdir)/src/heap/stub/stub.ld -o generated/stub.elf \
			$(srcdir)/src/heap/stub/stub.c && \
		$(OBJCOPY) -O binary -j .text generated/stub.elf generated/stub.bin && \
		$(AS_BYTES) < generated/stub.bin > $@

generated/syscall_names.inc:
	$(AM_V_GEN)$(MKDIR_P) generated && echo '#include <sys/syscall.h>' | $(CPP) $(CPPFLAGS) -dM - | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' > $@

if HAVE_CMOCKA
check_PROGRAMS = unit-tests
TESTS = unit-tests
unit_tests_SOURCES = \
	tests/unit/base.c \
	tests/unit/census.c \
	tests/unit/heap.c \
	tests/unit/main.c \
	tests/unit/model.c \
	tests/unit/python.c \
	tests/unit/random_profile.c tests/unit/random_profile.h \
	tests/unit/saved.c \
	tests/unit/target.c \
	tests/unit/unit.h
unit_tests_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
unit_tests_LDADD = libpidprof.a $(CMOCKA_LIBS)
endif

EXTRA_DIST = share/pidprof.bash src/python/layouts.inc tools/layout_probe.c bench docs examples scripts setup.cfg tests src/formats/profile.proto $(PAGE) $(STUB)

dist-hook:
	find $(distdir) \( -name __pycache__ -o -name .pytest_cache -o -name .deps \) -prune -exec rm -rf {} +
