/* Finds the cgroup that a bio belongs to. It is a part of disk.bpf.c. */
#pragma once

#include "bpf/disk.h"
#include "bpf/disk_types.bpf.h"

#define ROOT_CGROUP 1

struct owner {
    struct disk_key key;
    __u64 cgroup; /* the address of key.cgroup, or 0 if its ancestors need no record */
    bool cached, writeback;
};

struct dirtier {
    __u64 cgroup;
    __u64 flags; /* of a disk_key */
};

/* The cgroup that last dirtied a page of each file, by the file's address_space. The kernel knows
 * that only on cgroup v2 with the memory and io controllers. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, __u64);
    __type(value, struct dirtier);
} dirtiers SEC(".maps");

/* For cgroups that user space does not know. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, __u64);
    __type(value, __u64);
} parents SEC(".maps");

/* The first page of each request that a loop device is serving. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, __u64);
    __type(value, bool);
} loop_pages SEC(".maps");

/* The verifier allows no arithmetic on a pointer, but takes a copy of its low half for a number. */
static __always_inline __u32 low_bits(__u64 pointer)
{
    __u32 bits;

    asm volatile("%0 = %1" : "=w"(bits) : "w"((__u32)pointer));
    return bits;
}

__noinline int record_ancestors(__u64 address)
{
    struct cgroup *cgroup = (struct cgroup *)address;

    for (int up = 0; up < MAX_ANCESTORS; up++) {
        struct cgroup *above = BPF_CORE_READ(cgroup, self.parent, cgroup);
        __u64 id = BPF_CORE_READ(cgroup, kn, id), parent = BPF_CORE_READ(above, kn, id);

        if (!parent || bpf_map_lookup_elem(&parents, &id))
            break;
        bpf_map_update_elem(&parents, &id, &parent, BPF_ANY);
        cgroup = above;
    }
    return 0;
}

static __always_inline bool is_loop_worker(__u32 task_flags)
{
    const __u32 all = PF_KTHREAD | PF_LOCAL_THROTTLE | PF_MEMALLOC_NOIO;

    return (task_flags & all) == all;
}

/* The tracepoint is writeback_dirty_folio, or writeback_dirty_page before Linux 5.17. Unlike those
 * of a dirty inode, it does not fire when a reader changes the file's atime. */
SEC("raw_tp")
int on_dirty(__u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    __u64 mapping = arguments[1];
    struct dirtier now = { .cgroup =
                               hierarchy ? probe_cgroup_of(task) : bpf_get_current_cgroup_id() };
    struct dirtier *last = bpf_map_lookup_elem(&dirtiers, &mapping);

    if (last && last->cgroup == now.cgroup && now.cgroup != ROOT_CGROUP)
        return 0;
    __u32 task_flags = BPF_CORE_READ(task, flags);
    if (is_loop_worker(task_flags))
        now = (struct dirtier){ .cgroup = ROOT_CGROUP, .flags = DISK_BACKS_LOOP };
    else if (task_flags & PF_KTHREAD)
        return 0;
    if ((last && last->cgroup == now.cgroup && last->flags == now.flags) ||
        (BPF_CORE_READ((struct address_space *)mapping, host, i_mode) & S_IFMT) != S_IFREG)
        return 0;
    bpf_map_update_elem(&dirtiers, &mapping, &now, BPF_ANY);
    record_ancestors((__u64)probe_cgroup(task));
    return 0;
}

/* A page is locked while the page cache reads it, and is marked while it is written back. */
static __always_inline __u64 page_cache_flag(bool writes)
{
    return writes ? 1ULL << bpf_core_enum_value(enum pageflags, PG_writeback)
                  : 1ULL << PG_LOCKED_BIT;
}

/* The address_space for which the bio reads or writes back cached pages, or 0. */
static __always_inline __u64 cached_mapping(struct bio *bio, bool writes)
{
    __u64 page = (__u64)BPF_CORE_READ(bio, bi_io_vec, bv_page);
    struct {
        __u64 flags, head;
    } words;

    bpf_probe_read_kernel(&words, sizeof words, (void *)page);
    if (words.head & PAGE_IS_TAIL) {
        /* Newer kernels may keep a mask there in place of the head's address. */
        page = words.head >> 32 == ~0U ? page & words.head : words.head - PAGE_IS_TAIL;
        bpf_probe_read_kernel(&words, sizeof words, (void *)page);
    }
    if (!(words.flags & page_cache_flag(writes)))
        return 0;
    __u64 mapping = bpf_core_type_exists(struct folio)
                        ? (__u64)BPF_CORE_READ((struct folio *)page, mapping)
                        : (__u64)BPF_CORE_READ((struct page *)page, mapping);
    return mapping & PAGE_MAPPING_ANON ? 0 : mapping;
}

/* With direct I/O, a loop device submits its request's own pages to the backing file. */
static __always_inline void note_loop_request(struct bio *bio, bool begins)
{
    __u64 vector = (__u64)BPF_CORE_READ(bio, bi_io_vec) +
                   (__u64)BPF_CORE_READ(bio, bi_iter.bi_idx) * bpf_core_type_size(struct bio_vec);
    __u64 page = (__u64)BPF_CORE_READ((struct bio_vec *)vector, bv_page);

    if (!page || !BPF_CORE_READ(bio, bi_iter.bi_size))
        return;
    if (begins)
        bpf_map_update_elem(&loop_pages, &page, &begins, BPF_ANY);
    else
        bpf_map_delete_elem(&loop_pages, &page);
}

/* A bio that a limit has held up is no longer submitted by the loop device's worker. It is known by
 * its pages: only a loop device takes __GFP_IO from a file's page cache. */
static __always_inline bool has_loop_pages(struct bio *bio, __u64 mapping)
{
    __u64 page = (__u64)BPF_CORE_READ(bio, bi_io_vec, bv_page);

    return (mapping && !(BPF_CORE_READ((struct address_space *)mapping, gfp_mask) & GFP_IO)) ||
           bpf_map_lookup_elem(&loop_pages, &page);
}

/* For a bio that a kernel thread submits, as when a limit has held it up. */
static __always_inline void take_owner_from_blkcg(struct bio *bio, struct owner *owner)
{
    owner->key.cgroup = ROOT_CGROUP;
    if (!bpf_core_field_exists(bio->bi_blkg))
        return;
    struct cgroup *cgroup = BPF_CORE_READ(bio, bi_blkg, blkcg, css.cgroup);
    if (!BPF_CORE_READ(cgroup, level))
        return;
    owner->key.cgroup = BPF_CORE_READ(cgroup, kn, id);
    if (BPF_CORE_READ(cgroup, root, hierarchy_id) == hierarchy)
        owner->cgroup = (__u64)cgroup;
    else
        owner->key.flags |= DISK_OF_BLKIO;
}

/* Cached pages are their dirtier's, whoever has them written. Anything else is the submitter's. */
static __always_inline void find_owner(struct bio *bio, struct owner *owner)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    __u32 task_flags = BPF_CORE_READ(task, flags),
          operation = BPF_CORE_READ(bio, bi_opf) & REQ_OP_MASK;
    bool moves = operation <= DISK_WRITE && BPF_CORE_READ(bio, bi_iter.bi_size);
    __u64 mapping = moves ? cached_mapping(bio, operation) : 0;
    struct dirtier *dirtier =
        operation && mapping ? bpf_map_lookup_elem(&dirtiers, &mapping) : NULL;

    owner->cached = mapping != 0;
    if (task_flags & PF_KTHREAD) {
        take_owner_from_blkcg(bio, owner);
        owner->writeback = operation && mapping;
        if (is_loop_worker(task_flags) ||
            (moves && owner->key.device >> 20 != LOOP_MAJOR && has_loop_pages(bio, mapping)))
            owner->key.flags |= DISK_BACKS_LOOP;
        else if (operation && moves && !mapping)
            owner->key.flags |= DISK_KERNEL_PAGES;
    } else {
        struct cgroup *cgroup = probe_cgroup(task);

        owner->cgroup = (__u64)cgroup;
        owner->key.cgroup = BPF_CORE_READ(cgroup, kn, id);
    }
    if (dirtier) {
        owner->writeback |= dirtier->cgroup != owner->key.cgroup;
        owner->key.cgroup = dirtier->cgroup;
        owner->key.flags = (owner->key.flags & DISK_BACKS_LOOP) | dirtier->flags;
        owner->cgroup = 0;
    }
    if (operation && owner->key.flags & (DISK_BACKS_LOOP | DISK_KERNEL_PAGES))
        owner->key.flags |= DISK_WRITES;
}

/* The same without a helper's reads, for a task's direct I/O. False for any other bio. */
static __always_inline bool find_direct_owner(struct bio *bio, struct owner *owner)
{
    if (!bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf))
        return false;
    struct task_struct *task = bpf_get_current_task_btf();
    const __u64 *page = (const __u64 *)bio->bi_io_vec->bv_page;

    if (task->flags & PF_KTHREAD || page[0] & page_cache_flag(bio->bi_opf & REQ_OP_MASK) ||
        low_bits(((const volatile __u64 *)page)[1]) & PAGE_IS_TAIL)
        return false;
    owner->key.cgroup = cgroup_of(task);
    return true;
}
