/* Futures, and the tasks that drive coroutines from one to the next: asyncio's in C and in Python, and
 * Tornado's. */
#pragma once

#include "runtimes/python/tasks/decoder.h"
#include "runtimes/python/tasks/task.h"

bool is_future(const struct object_class *class);
bool is_task(const struct object_class *class);

/* Appends what will be called when it is done. */
void future_list_callbacks(struct task_decoder *decoder, uint64_t future, word_vec *callbacks);

/* The future that a task waits for, or 0. */
uint64_t task_awaited(struct task_decoder *decoder, uint64_t task);

/* All but its name and its awaiters. */
enum task_reading task_read(struct task_decoder *decoder, uint64_t address, struct python_task *task);

void task_read_name(struct task_decoder *decoder, struct python_task *task);
