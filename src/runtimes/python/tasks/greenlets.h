/* Suspended greenlets, as gevent and eventlet have them. */
#pragma once

#include "runtimes/python/tasks/decoder.h"
#include "runtimes/python/tasks/task.h"

/* Is this release of the greenlet module, such as "3.0.1", one whose structures are known? */
bool greenlet_version_is_known(const char *version);

/* A running one is TASK_ABSENT: its stack is its thread's. */
enum task_reading greenlet_read(struct task_decoder *decoder, uint64_t address, struct python_task *task);

void greenlet_read_name(struct task_decoder *decoder, struct python_task *task);
