/* The processes of a control group. */
#pragma once

#include "proc/process.h"

/*
 * Adds those of the group and of the groups below it, in no order. False if there is no such group now.
 * `path` is its directory, its path as /proc/PID/cgroup shows it, or the name of a systemd unit, and may have
 * a shell's wildcards.
 */
bool cgroup_list_processes(const char *path, pid_vec *pids);
