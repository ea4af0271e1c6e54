AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(builddir)/generated $(LIBRARY_CFLAGS)
ARFLAGS = cr
AM_CFLAGS = -std=c11 -pthread -fsigned-char $(WARNINGS)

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
	src/allocators/glibc/arenas.c src/allocators/glibc/arenas.h \
	src/allocators/glibc/caches.c src/allocators/glibc/caches.h \
	src/allocators/glibc/chunks.c src/allocators/glibc/chunks.h \
	src/allocators/glibc/glibc.c src/allocators/glibc/glibc.h \
	src/allocators/heaps.c src/allocators/heaps.h \
	src/allocators/jemalloc/caches.c src/allocators/jemalloc/caches.h \
	src/allocators/jemalloc/extents.c src/allocators/jemalloc/extents.h \
	src/allocators/jemalloc/jemalloc.c src/allocators/jemalloc/jemalloc.h \
	src/allocators/mimalloc.c src/allocators/mimalloc.h \
	src/allocators/pool.c src/allocators/pool.h \
	src/allocators/pymalloc.c src/allocators/pymalloc.h \
	src/allocators/segment.c src/allocators/segment.h \
	src/allocators/totals.c src/allocators/totals.h \
	src/allocators/walk.c src/allocators/walk.h \
	src/arch/arch.c src/arch/arch.h \
	src/arch/arm64/arm64.c src/arch/arm64/arm64.h \
	src/arch/arm64/instruction.c \
	src/arch/arm64/regset.c \
	src/arch/arm64/stub_support.h \
	src/arch/arm64/syscall_names.inc \
	src/arch/arm64/trampoline.c \
	src/arch/instruction.h \
	src/arch/registers.h \
	src/arch/stub_support.h \
	src/arch/syscall.h \
	src/arch/x86_64/injected_code.c \
	src/arch/x86_64/instruction.c \
	src/arch/x86_64/regset.c \
	src/arch/x86_64/stub_support.h \
	src/arch/x86_64/syscall_names.inc \
	src/arch/x86_64/x86_64.c src/arch/x86_64/x86_64.h \
	src/base/alloc.c src/base/alloc.h \
	src/base/arena.c src/base/arena.h \
	src/base/clock.h \
	src/base/error.c src/base/error.h \
	src/base/file.c src/base/file.h \
	src/base/host.c src/base/host.h \
	src/base/lazy_copy.c src/base/lazy_copy.h \
	src/base/new_file.c src/base/new_file.h \
	src/base/path_walk.c src/base/path_walk.h \
	src/base/pattern.c src/base/pattern.h \
	src/base/priority.c src/base/priority.h \
	src/base/program.c src/base/program.h \
	src/base/quantity.c src/base/quantity.h \
	src/base/random.h \
	src/base/rlimits.c src/base/rlimits.h \
	src/base/span.c src/base/span.h \
	src/base/starvation.c src/base/starvation.h \
	src/base/table.c src/base/table.h \
	src/base/text.c src/base/text.h \
	src/base/vec.h \
	src/base/worker.c src/base/worker.h \
	src/census/account.c src/census/account.h \
	src/census/graph/answer.c src/census/graph/answer.h \
	src/census/graph/dominators.c src/census/graph/dominators.h \
	src/census/graph/graph.h \
	src/census/graph/paths.c src/census/graph/paths.h \
	src/census/graph/reach.c src/census/graph/reach.h \
	src/census/job.c src/census/job.h \
	src/census/native/census.c src/census/native/census.h \
	src/census/native/confirm.c src/census/native/confirm.h \
	src/census/native/freeze.c src/census/native/freeze.h \
	src/census/native/pointers.c src/census/native/pointers.h \
	src/census/native/roots.c src/census/native/roots.h \
	src/census/native/stacks.c src/census/native/stacks.h \
	src/census/native/threads.c src/census/native/threads.h \
	src/census/native/types.c src/census/native/types.h \
	src/census/native/vtable_scan.c src/census/native/vtable_scan.h \
	src/census/python/arrays.c src/census/python/arrays.h \
	src/census/python/census.c src/census/python/census.h \
	src/census/python/count.c src/census/python/count.h \
	src/census/python/counter.c src/census/python/counter.h \
	src/census/python/greenlet_frames.c src/census/python/greenlet_frames.h \
	src/census/python/marks.c src/census/python/marks.h \
	src/census/python/memory.c src/census/python/memory.h \
	src/census/python/named_roots.c src/census/python/named_roots.h \
	src/census/python/pause.c src/census/python/pause.h \
	src/census/python/pools.c src/census/python/pools.h \
	src/census/python/referents.c src/census/python/referents.h \
	src/census/python/retained.c src/census/python/retained.h \
	src/census/python/retainers.c src/census/python/retainers.h \
	src/census/python/roots.c src/census/python/roots.h \
	src/census/python/segments.c src/census/python/segments.h \
	src/census/python/sizes.c src/census/python/sizes.h \
	src/census/python/state.c src/census/python/state.h \
	src/census/python/steps.c src/census/python/steps.h \
	src/cli/capture.c src/cli/capture.h \
	src/cli/commands.c src/cli/commands.h \
	src/cli/commands/dump.c \
	src/cli/commands/heap.c \
	src/cli/commands/heap_source.c src/cli/commands/heap_source.h \
	src/cli/commands/maps.c \
	src/cli/commands/memory_command.c src/cli/commands/memory_command.h \
	src/cli/commands/objects.c \
	src/cli/commands/record.c \
	src/cli/commands/report.c \
	src/cli/events.c src/cli/events.h \
	src/cli/flight/recorder.c src/cli/flight/recorder.h \
	src/cli/flight/triggers.c src/cli/flight/triggers.h \
	src/cli/intervals.h \
	src/cli/log.c src/cli/log.h \
	src/cli/options/abbreviations.c src/cli/options/abbreviations.h \
	src/cli/options/capture_options.c \
	src/cli/options/core_options.c \
	src/cli/options/flight_options.c \
	src/cli/options/help.c src/cli/options/help.h \
	src/cli/options/options.c src/cli/options/options.h \
	src/cli/options/push_options.c \
	src/cli/options/view_options.c \
	src/cli/output/delivery.c src/cli/output/delivery.h \
	src/cli/output/fallback.c src/cli/output/fallback.h \
	src/cli/output/file_sets.c src/cli/output/file_sets.h \
	src/cli/output/outputs.c src/cli/output/outputs.h \
	src/cli/output/push_output.c src/cli/output/push_output.h \
	src/cli/output/snapshot_outputs.c src/cli/output/snapshot_outputs.h \
	src/cli/output/standard_output.c src/cli/output/standard_output.h \
	src/cli/output/trend.c src/cli/output/trend.h \
	src/cli/sampling_notes.c src/cli/sampling_notes.h \
	src/cli/target.c src/cli/target.h \
	src/cli/top/choices.c src/cli/top/choices.h \
	src/cli/top/figures.c src/cli/top/figures.h \
	src/cli/top/page.c src/cli/top/page.h \
	src/cli/top/screen.c src/cli/top/screen.h \
	src/cli/top/top.c \
	src/formats/call_table.c src/formats/call_table.h \
	src/formats/callgrind.c \
	src/formats/csv.c \
	src/formats/dot.c \
	src/formats/folded.c \
	src/formats/folded_read.c src/formats/folded_read.h \
	src/formats/format.c src/formats/format.h \
	src/formats/html.c \
	src/formats/html_axis.c src/formats/html_axis.h \
	src/formats/json.h \
	src/formats/legacy_heap.c \
	src/formats/listing.c src/formats/listing.h \
	src/formats/picture.c \
	src/formats/pprof.h \
	src/formats/pprof_decode.c \
	src/formats/pprof_read.c \
	src/formats/pprof_write.c \
	src/formats/pstats.c \
	src/formats/snapshot_json.c \
	src/formats/speedscope.c \
	src/formats/stack_text.c src/formats/stack_text.h \
	src/formats/stall_text.c src/formats/stall_text.h \
	src/formats/stats.c \
	src/formats/stats_groups.c src/formats/stats_groups.h \
	src/formats/stats_sheet.c src/formats/stats_sheet.h \
	src/formats/summary.c src/formats/summary.h \
	src/formats/task_text.c src/formats/task_text.h \
	src/formats/thread_stacks.c \
	src/formats/trace.c \
	src/formats/tree.c \
	src/formats/wait_text.c src/formats/wait_text.h \
	src/heap/allocation_stack.c src/heap/allocation_stack.h \
	src/heap/allocation_table.c src/heap/allocation_table.h \
	src/heap/estimate.c src/heap/estimate.h \
	src/heap/growth.c src/heap/growth.h \
	src/heap/hooks/allocator.c src/heap/hooks/allocator.h \
	src/heap/hooks/got_patch.c src/heap/hooks/got_patch.h \
	src/heap/hooks/got_plan.c src/heap/hooks/got_plan.h \
	src/heap/hooks/imports.c src/heap/hooks/imports.h \
	src/heap/hooks/install.c src/heap/hooks/install.h \
	src/heap/hooks/links.c src/heap/hooks/links.h \
	src/heap/hooks/pymalloc.c src/heap/hooks/pymalloc.h \
	src/heap/hooks/sole_hold.c src/heap/hooks/sole_hold.h \
	src/heap/hooks/unload_lock.c src/heap/hooks/unload_lock.h \
	src/heap/live.c src/heap/live.h \
	src/heap/live_blocks.c src/heap/live_blocks.h \
	src/heap/throttle.c src/heap/throttle.h \
	src/heap/tracker.c src/heap/tracker.h \
	src/heap/tracker_tree.c src/heap/tracker_tree.h \
	src/maps/allocators.c src/maps/allocators.h \
	src/maps/conclusion.c src/maps/conclusion.h \
	src/maps/core.c src/maps/core.h \
	src/maps/smaps.c src/maps/smaps.h \
	src/maps/usage.c src/maps/usage.h \
	src/perf/events.c src/perf/events.h \
	src/perf/record.c src/perf/record.h \
	src/perf/ring.c src/perf/ring.h \
	src/proc/access.c src/proc/access.h \
	src/proc/cgroup.c src/proc/cgroup.h \
	src/proc/children.c \
	src/proc/descriptor.c src/proc/descriptor.h \
	src/proc/field.c src/proc/field.h \
	src/proc/kernel.c src/proc/kernel.h \
	src/proc/kernel_stack.c src/proc/kernel_stack.h \
	src/proc/machine_load.c src/proc/machine_load.h \
	src/proc/maps.c src/proc/maps.h \
	src/proc/memory.c src/proc/memory.h \
	src/proc/name_match.c src/proc/name_match.h \
	src/proc/open_files.c src/proc/open_files.h \
	src/proc/pagemap.c src/proc/pagemap.h \
	src/proc/process.c src/proc/process.h \
	src/proc/root.c src/proc/root.h \
	src/proc/selection.c src/proc/selection.h \
	src/proc/sockets.c src/proc/sockets.h \
	src/proc/stat_line.c src/proc/stat_line.h \
	src/proc/thread.c src/proc/thread.h \
	src/proc/usage.c src/proc/usage.h \
	src/profile/chains.c src/profile/chains.h \
	src/profile/columns.c src/profile/columns.h \
	src/profile/filter.c src/profile/filter.h \
	src/profile/function_names.c src/profile/function_names.h \
	src/profile/graph.c src/profile/graph.h \
	src/profile/merge.c src/profile/merge.h \
	src/profile/mixed.c src/profile/mixed.h \
	src/profile/module_names.c src/profile/module_names.h \
	src/profile/moved_files.c src/profile/moved_files.h \
	src/profile/moves.c src/profile/moves.h \
	src/profile/nodes.c src/profile/nodes.h \
	src/profile/paths.c src/profile/paths.h \
	src/profile/policy.h \
	src/profile/policy_apply.c \
	src/profile/policy_read.c \
	src/profile/pool.c src/profile/pool.h \
	src/profile/profile.c src/profile/profile.h \
	src/profile/restack.c src/profile/restack.h \
	src/profile/short_names.c src/profile/short_names.h \
	src/profile/slice.c src/profile/slice.h \
	src/profile/stalls.c src/profile/stalls.h \
	src/profile/terminal_view.c src/profile/terminal_view.h \
	src/profile/time_axis.c src/profile/time_axis.h \
	src/profile/totals.c src/profile/totals.h \
	src/profile/view.c src/profile/view.h \
	src/profile/wait_leaf.c src/profile/wait_leaf.h \
	src/profile/wait_place.c src/profile/wait_place.h \
	src/ptrace/arrival.c src/ptrace/arrival.h \
	src/ptrace/busy_period.c src/ptrace/busy_period.h \
	src/ptrace/call_effects.c src/ptrace/call_effects.h \
	src/ptrace/call_repair.c src/ptrace/call_repair.h \
	src/ptrace/hidden_call.c src/ptrace/hidden_call.h \
	src/ptrace/hold.c src/ptrace/hold.h \
	src/ptrace/remote_call.c src/ptrace/remote_call.h \
	src/ptrace/rerun.c src/ptrace/rerun.h \
	src/ptrace/stop.c src/ptrace/stop.h \
	src/ptrace/stop_policy.c src/ptrace/stop_policy.h \
	src/ptrace/stopper.c src/ptrace/stopper.h \
	src/ptrace/stopper_state.h \
	src/push/credentials.c src/push/credentials.h \
	src/push/curl.c src/push/curl.h \
	src/push/labels.c src/push/labels.h \
	src/push/pusher.c src/push/pusher.h \
	src/push/request.h \
	src/push/series.c src/push/series.h \
	src/runtimes/go/goroutines.c src/runtimes/go/goroutines.h \
	src/runtimes/go/layout.c src/runtimes/go/layout.h \
	src/runtimes/go/process.c src/runtimes/go/process.h \
	src/runtimes/go/threads.c src/runtimes/go/threads.h \
	src/runtimes/go/types.c src/runtimes/go/types.h \
	src/runtimes/python/build.c src/runtimes/python/build.h \
	src/runtimes/python/build_allocators.c src/runtimes/python/build_allocators.h \
	src/runtimes/python/builds.c src/runtimes/python/builds.h \
	src/runtimes/python/codes.c src/runtimes/python/codes.h \
	src/runtimes/python/dict.c src/runtimes/python/dict.h \
	src/runtimes/python/frames.c src/runtimes/python/frames.h \
	src/runtimes/python/items.c src/runtimes/python/items.h \
	src/runtimes/python/layout.c src/runtimes/python/layout.h \
	src/runtimes/python/line_table.c src/runtimes/python/line_table.h \
	src/runtimes/python/literal.c src/runtimes/python/literal.h \
	src/runtimes/python/locals.c src/runtimes/python/locals.h \
	src/runtimes/python/lock_names.c src/runtimes/python/lock_names.h \
	src/runtimes/python/lock_objects.c src/runtimes/python/lock_objects.h \
	src/runtimes/python/locks.c src/runtimes/python/locks.h \
	src/runtimes/python/machine_code.c src/runtimes/python/machine_code.h \
	src/runtimes/python/members.c src/runtimes/python/members.h \
	src/runtimes/python/number.c src/runtimes/python/number.h \
	src/runtimes/python/page_cache.c src/runtimes/python/page_cache.h \
	src/runtimes/python/reader.h \
	src/runtimes/python/repr.c src/runtimes/python/repr.h \
	src/runtimes/python/slots.c src/runtimes/python/slots.h \
	src/runtimes/python/stacks.c src/runtimes/python/stacks.h \
	src/runtimes/python/states.c src/runtimes/python/states.h \
	src/runtimes/python/str.c src/runtimes/python/str.h \
	src/runtimes/python/tasks/awaiters.c src/runtimes/python/tasks/awaiters.h \
	src/runtimes/python/tasks/awaits.c src/runtimes/python/tasks/awaits.h \
	src/runtimes/python/tasks/decoder.c src/runtimes/python/tasks/decoder.h \
	src/runtimes/python/tasks/event_loops.c src/runtimes/python/tasks/event_loops.h \
	src/runtimes/python/tasks/futures.c src/runtimes/python/tasks/futures.h \
	src/runtimes/python/tasks/greenlets.c src/runtimes/python/tasks/greenlets.h \
	src/runtimes/python/tasks/instances.c src/runtimes/python/tasks/instances.h \
	src/runtimes/python/tasks/listing.c src/runtimes/python/tasks/listing.h \
	src/runtimes/python/tasks/registry.c src/runtimes/python/tasks/registry.h \
	src/runtimes/python/tasks/roots.c src/runtimes/python/tasks/roots.h \
	src/runtimes/python/tasks/running.c src/runtimes/python/tasks/running.h \
	src/runtimes/python/tasks/task.c src/runtimes/python/tasks/task.h \
	src/runtimes/python/tasks/watch.c src/runtimes/python/tasks/watch.h \
	src/runtimes/python/threads.c src/runtimes/python/threads.h \
	src/runtimes/python/types.c src/runtimes/python/types.h \
	src/runtimes/python/variables.c src/runtimes/python/variables.h \
	src/sampler/batch.c src/sampler/batch.h \
	src/sampler/counting/accumulator.c src/sampler/counting/accumulator.h \
	src/sampler/counting/counter.c src/sampler/counting/counter.h \
	src/sampler/counting/counts.c src/sampler/counting/counts.h \
	src/sampler/counting/settle.c src/sampler/counting/settle.h \
	src/sampler/counting/track.c src/sampler/counting/track.h \
	src/sampler/engine/choice.c src/sampler/engine/choice.h \
	src/sampler/engine/engine.c src/sampler/engine/engine.h \
	src/sampler/engine/inside_wait.c src/sampler/engine/inside_wait.h \
	src/sampler/engine/late_stop.c src/sampler/engine/late_stop.h \
	src/sampler/engine/pending.c src/sampler/engine/pending.h \
	src/sampler/engine/perf_source.c src/sampler/engine/perf_source.h \
	src/sampler/engine/probe.c src/sampler/engine/probe.h \
	src/sampler/engine/run_state.c src/sampler/engine/run_state.h \
	src/sampler/engine/sample_thread.c src/sampler/engine/sample_thread.h \
	src/sampler/engine/visit_accounting.c src/sampler/engine/visit_accounting.h \
	src/sampler/engine/stop_request.c src/sampler/engine/stop_request.h \
	src/sampler/engine/tick.c src/sampler/engine/tick.h \
	src/sampler/engine/tick_context.c src/sampler/engine/tick_context.h \
	src/sampler/options.h \
	src/sampler/sampler.c src/sampler/sampler.h \
	src/sampler/scheduling/cpu_pinning.c src/sampler/scheduling/cpu_pinning.h \
	src/sampler/scheduling/probe_schedule.c src/sampler/scheduling/probe_schedule.h \
	src/sampler/scheduling/schedule.c src/sampler/scheduling/schedule.h \
	src/sampler/scheduling/watchdog.c src/sampler/scheduling/watchdog.h \
	src/sampler/sink.c src/sampler/sink.h \
	src/sampler/tasks/task_counts.c src/sampler/tasks/task_counts.h \
	src/sampler/tasks/task_sampler.c src/sampler/tasks/task_sampler.h \
	src/sampler/threads/burst_phase.c src/sampler/threads/burst_phase.h \
	src/sampler/threads/cpu_accounting.c src/sampler/threads/cpu_accounting.h \
	src/sampler/threads/process_tree.c src/sampler/threads/process_tree.h \
	src/sampler/threads/switch_time.c src/sampler/threads/switch_time.h \
	src/sampler/threads/thread_table.c src/sampler/threads/thread_table.h \
	src/sampler/threads/timeline.c src/sampler/threads/timeline.h \
	src/sampler/threads/user_time.c src/sampler/threads/user_time.h \
	src/sampler/threads/wait_watch.c src/sampler/threads/wait_watch.h \
	src/sampler/threads/wakeup_time.c src/sampler/threads/wakeup_time.h \
	src/sampler/tick_loop.c src/sampler/tick_loop.h \
	src/snapshot/core.c src/snapshot/core.h \
	src/snapshot/live.c src/snapshot/live.h \
	src/snapshot/locals.c src/snapshot/locals.h \
	src/snapshot/seen.c src/snapshot/seen.h \
	src/snapshot/snapshot.c src/snapshot/snapshot.h \
	src/snapshot/tasks.c src/snapshot/tasks.h \
	src/snapshot/waits/deadlocks.c src/snapshot/waits/deadlocks.h \
	src/snapshot/waits/descriptor_wait.c src/snapshot/waits/descriptor_wait.h \
	src/snapshot/waits/inquiry.c src/snapshot/waits/inquiry.h \
	src/snapshot/waits/libc_locks.c src/snapshot/waits/libc_locks.h \
	src/snapshot/waits/lock_wait.c src/snapshot/waits/lock_wait.h \
	src/snapshot/waits/stillness.c src/snapshot/waits/stillness.h \
	src/snapshot/waits/timeout.c src/snapshot/waits/timeout.h \
	src/snapshot/waits/waits.c src/snapshot/waits/waits.h \
	src/space/backend.h \
	src/space/bulk.c src/space/bulk.h \
	src/space/core.c src/space/core.h \
	src/space/core_file.c src/space/core_file.h \
	src/space/core_maps.c src/space/core_maps.h \
	src/space/core_match.c src/space/core_match.h \
	src/space/core_process.c src/space/core_process.h \
	src/space/core_space.c src/space/core_space.h \
	src/space/core_title.c src/space/core_title.h \
	src/space/dynamic.c src/space/dynamic.h \
	src/space/elf_file.c src/space/elf_file.h \
	src/space/fde_index.c src/space/fde_index.h \
	src/space/go_table.c src/space/go_table.h \
	src/space/image.c src/space/image.h \
	src/space/jit.c src/space/jit.h \
	src/space/live.c src/space/live.h \
	src/space/module.c src/space/module.h \
	src/space/modules.c src/space/modules.h \
	src/space/perf_history.c src/space/perf_history.h \
	src/space/perf_map.c src/space/perf_map.h \
	src/space/placement.c src/space/placement.h \
	src/space/read_log.c src/space/read_log.h \
	src/space/sections.c src/space/sections.h \
	src/space/space.c src/space/space.h \
	src/space/thread_record.c src/space/thread_record.h \
	src/space/variables.c \
	src/stack/capture.c src/stack/capture.h \
	src/stack/copy_plan.c src/stack/copy_plan.h \
	src/stack/go_capture.c src/stack/go_capture.h \
	src/stack/goroutine_tasks.c src/stack/goroutine_tasks.h \
	src/stack/greenlet_root.c src/stack/greenlet_root.h \
	src/stack/identity.c src/stack/identity.h \
	src/stack/interleave.c src/stack/interleave.h \
	src/stack/late_names.c src/stack/late_names.h \
	src/stack/python_tasks.c src/stack/python_tasks.h \
	src/stack/raw_stack.c src/stack/raw_stack.h \
	src/stack/symbolization.c src/stack/symbolization.h \
	src/stack/task_list.c src/stack/task_list.h \
	src/stack/tasks.c src/stack/tasks.h \
	src/stack/variables.h \
	src/stack/wait_object.c src/stack/wait_object.h \
	src/stack/walker.c src/stack/walker.h \
	src/symbols/classes.c src/symbols/classes.h \
	src/symbols/cython.c src/symbols/cython.h \
	src/symbols/cython_names.c src/symbols/cython_names.h \
	src/symbols/cython_source.c src/symbols/cython_source.h \
	src/symbols/debug_file.c src/symbols/debug_file.h \
	src/symbols/debug_info.c src/symbols/debug_info.h \
	src/symbols/demangle.c src/symbols/demangle.h \
	src/symbols/die_name.c src/symbols/die_name.h \
	src/symbols/dwarf_package.c src/symbols/dwarf_package.h \
	src/symbols/go_names.c src/symbols/go_names.h \
	src/symbols/method_names.c src/symbols/method_names.h \
	src/symbols/saved_module.c src/symbols/saved_module.h \
	src/symbols/source_frame.h \
	src/symbols/split_ranges.c src/symbols/split_ranges.h \
	src/symbols/split_unit.c src/symbols/split_unit.h \
	src/symbols/symbolizer.c src/symbols/symbolizer.h \
	src/symbols/symtab.c src/symbols/symtab.h \
	src/unwind/cache.c src/unwind/cache.h \
	src/unwind/cfi.c src/unwind/cfi.h \
	src/unwind/cfi_bounds.c src/unwind/cfi_bounds.h \
	src/unwind/code_walk.c src/unwind/code_walk.h \
	src/unwind/cursor.h \
	src/unwind/debug_frame.c src/unwind/debug_frame.h \
	src/unwind/eh_frame.c src/unwind/eh_frame.h \
	src/unwind/fiber.c src/unwind/fiber.h \
	src/unwind/go_frames.c src/unwind/go_frames.h \
	src/unwind/goroutine_step.c src/unwind/goroutine_step.h \
	src/unwind/libunwind_step.c src/unwind/libunwind_step.h \
	src/unwind/link_register.c src/unwind/link_register.h \
	src/unwind/recover.c src/unwind/recover.h \
	src/unwind/rule.c src/unwind/rule.h \
	src/unwind/stack_copy.c src/unwind/stack_copy.h \
	src/unwind/unwinder.c src/unwind/unwinder.h
nodist_libpidprof_a_SOURCES = generated/profile.pb-c.c

# Joined into one script, in this order.
PAGE_JS = \
	src/formats/page/data.js \
	src/formats/page/text.js \
	src/formats/page/colours.js \
	src/formats/page/axis.js \
	src/formats/page/view.js \
	src/formats/page/weigh.js \
	src/formats/page/search.js \
	src/formats/page/flame.js \
	src/formats/page/table.js \
	src/formats/page/strip.js \
	src/formats/page/selection.js \
	src/formats/page/page.js
PAGE = src/formats/page/page.html src/formats/page/page.css $(PAGE_JS)
PAGE_BYTES = generated/page.html.inc generated/page.css.inc generated/page.js.inc
BUILT_SOURCES = generated/profile.pb-c.c generated/stub.inc $(PAGE_BYTES)
CLEANFILES = $(BUILT_SOURCES) generated/profile.pb-c.h generated/stub.elf generated/stub.bin
DISTCLEANFILES = argp/argp.h

generated/profile.pb-c.c: src/formats/profile.proto
	$(AM_V_GEN)$(MKDIR_P) generated && \
		$(PROTOC) --proto_path=$(srcdir)/src/formats --c_out=generated $(srcdir)/src/formats/profile.proto

# A file's bytes and a NUL, as the body of a C array.
AS_BYTES = { od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' && echo 0; }

generated/page.js.inc: $(PAGE_JS)
	$(AM_V_GEN)$(MKDIR_P) generated && (cd $(srcdir) && cat $(PAGE_JS)) | $(AS_BYTES) > $@

generated/page.html.inc generated/page.css.inc: $(PAGE)
	$(AM_V_GEN)$(MKDIR_P) generated && $(AS_BYTES) < $(srcdir)/src/formats/page/`basename $@ .inc` > $@

# The code that runs in the target. It depends on these flags, tail calls above all, so CFLAGS do not apply.
STUB = src/heap/stub/stub.c src/heap/stub/stub.ld \
	src/heap/stub/area.h \
	src/heap/stub/countdown.h \
	src/heap/stub/hook.h \
	src/heap/stub/keys.h \
	src/heap/stub/mailbox.h \
	src/heap/stub/malloc_hooks.h \
	src/heap/stub/mapping_hooks.h \
	src/heap/stub/outer_frame.h \
	src/heap/stub/python_hooks.h \
	src/heap/stub/seccomp_hooks.h \
	src/arch/x86_64/stub_support.h src/arch/arm64/stub_support.h
STUB_FLAGS = -I$(srcdir)/src -std=gnu11 -O2 -ffreestanding -fPIE -fno-builtin -fno-stack-protector -fno-omit-frame-pointer \
	-momit-leaf-frame-pointer -foptimize-sibling-calls -fno-asynchronous-unwind-tables $(STUB_CPU_FLAGS) \
	-mgeneral-regs-only -nostdlib -static -Wl,--build-id=none,--entry=0

generated/stub.inc: $(STUB)
	$(AM_V_GEN)$(MKDIR_P) generated && \
		$(CC) $(STUB_FLAGS) $(WARNINGS) -T $(srcdir)/src/heap/stub/stub.ld -o generated/stub.elf \
			$(srcdir)/src/heap/stub/stub.c && \
		$(OBJCOPY) -O binary -j .text generated/stub.elf generated/stub.bin && \
		$(AS_BYTES) < generated/stub.bin > $@

if HAVE_CMOCKA
check_PROGRAMS = unit-tests
TESTS = unit-tests
unit_tests_SOURCES = \
	tests/unit/allocators.c \
	tests/unit/arm64.c \
	tests/unit/array_space.c tests/unit/array_space.h \
	tests/unit/base.c \
	tests/unit/bulk.c \
	tests/unit/census.c \
	tests/unit/counting.c \
	tests/unit/engine_choice.c \
	tests/unit/graph.c \
	tests/unit/heap.c \
	tests/unit/main.c \
	tests/unit/model.c \
	tests/unit/patterns.c \
	tests/unit/perf.c \
	tests/unit/perf_history.c \
	tests/unit/python.c \
	tests/unit/random_profile.c tests/unit/random_profile.h \
	tests/unit/saved.c \
	tests/unit/stopper.c \
	tests/unit/stops.c \
	tests/unit/symbols.c \
	tests/unit/target.c \
	tests/unit/time_axis.c \
	tests/unit/tiny_elf.c tests/unit/tiny_elf.h \
	tests/unit/tiny_heap.c tests/unit/tiny_heap.h \
	tests/unit/triggers.c \
	tests/unit/unit.h \
	tests/unit/unwind.c
unit_tests_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
unit_tests_LDADD = libpidprof.a $(CMOCKA_LIBS)
else
check-local:
	@echo "cmocka is missing; install libcmocka-dev (Debian) or libcmocka-devel (Fedora), and configure again" >&2
	@exit 1
endif

EXTRA_DIST = debian share/pidprof@.service share/pidprof.bash src/runtimes/python/layouts.inc tools/layout_probe.c bench docs examples scripts setup.cfg tests src/formats/profile.proto $(PAGE) $(STUB)

dist-hook:
	find $(distdir) \( -name __pycache__ -o -name .pytest_cache -o -name .deps \) -prune -exec rm -rf {} +
