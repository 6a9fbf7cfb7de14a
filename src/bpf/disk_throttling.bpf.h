/* Finds the cgroups that an I/O limit holds back. It is a part of disk.bpf.c. */
#pragma once

#include "bpf/disk_types.bpf.h"

#define MAX_DISKS_OF_CGROUP 64

/* Whether the throttler has bios queued for this group on its disk. */
__noinline int holds_bios(__u64 address)
{
    struct blkcg_gq *blkg = (struct blkcg_gq *)address;

    if (!bpf_core_type_exists(struct throtl_grp))
        return 0;
    struct throtl_data *throttler = BPF_CORE_READ(blkg, q, td);
    /* The throttler's number among the policies depends on the order in which they registered. */
    for (int policy = 0; throttler && policy < BLKCG_MAX_POLS; policy++) {
        struct throtl_grp *group;

        bpf_probe_read_kernel(&group, sizeof group, &blkg->pd[0] + policy);
        if (BPF_CORE_READ(group, td) == throttler)
            return BPF_CORE_READ(group, flags) & THROTL_TG_PENDING;
    }
    return 0;
}

/* The same for the group or an ancestor. */
__noinline int is_throttled(__u64 blkg)
{
    if (!bpf_core_type_exists(struct throtl_grp))
        return 0;
    struct throtl_data *throttler = BPF_CORE_READ((struct blkcg_gq *)blkg, q, td);
    if (bpf_core_field_exists(throttler->nr_queued) &&
        !BPF_CORE_READ(throttler, nr_queued[DISK_READ]) &&
        !BPF_CORE_READ(throttler, nr_queued[DISK_WRITE]))
        return 0;
    for (int up = 0; blkg && up < MAX_ANCESTORS; up++) {
        if (holds_bios(blkg))
            return 1;
        blkg = (__u64)BPF_CORE_READ((struct blkcg_gq *)blkg, parent);
    }
    return 0;
}

/* Writes the cgroup of each process whose cgroup has bios that a limit holds. No tracepoint tells
 * of a bio until the throttler lets it go. */
SEC("iter/task")
int list_throttled(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct blkcg *blkcg;

    if (!task || !bpf_core_type_exists(struct throtl_grp) || task->pid != task->tgid ||
        task->flags & PF_KTHREAD)
        return 0;
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    bpf_probe_read_kernel(&blkcg, sizeof blkcg,
                          &set->subsys[0] + bpf_core_enum_value(enum cgroup_subsys_id, io_cgrp_id));
    struct hlist_node *node = BPF_CORE_READ(blkcg, blkg_list.first);
    for (int i = 0; node && i < MAX_DISKS_OF_CGROUP; i++, node = BPF_CORE_READ(node, next)) {
        if (is_throttled((__u64)node - bpf_core_field_offset(struct blkcg_gq, blkcg_node))) {
            __u64 cgroup = probe_cgroup_of(task);

            bpf_seq_write(context->meta->seq, &cgroup, sizeof cgroup);
            break;
        }
    }
    return 0;
}
