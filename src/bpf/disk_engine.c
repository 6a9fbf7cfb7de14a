#include "bpf/disk_engine.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/error.h"
#include "bpf/bpf_loader.h"
#include "disk.skel.h"
#include "frame/disk_facts.h"
#include "host/topology.h"

/* An account that has been quiet for this long is freed. No request takes that long. */
#define IDLE_NS (300 * NS_PER_SECOND)
#define ACCOUNTS_SIZE (MAX_DISK_ACCOUNTS * sizeof(struct disk_account))

/* Each CPU keeps up to 128 free entries of an LRU map to itself, and the map evicts entries that
 * are in use before it takes those back. */
enum { USABLE_ENTRIES = 8192, HOARDED_PER_CPU = 128 };
enum { MIN_SLOTS = 4096, SLOTS_PER_CPU = 256 };

/* An account as the last drain saw it. */
struct drained_account {
    struct disk_sums sums;
    uint64_t changed_at; /* 0 while the account is free */
};

struct disk_engine {
    struct disk_bpf *bpf;
    struct bpf_programs programs;
    int dirty_link, queue_link;
    int hierarchy, cpus;
    struct disk_account *accounts; /* the map's memory */
    struct drained_account *drained;
    struct disk_counts counts;
    uint64_t lost;
};

static int open_skeleton(void *context, struct bpf_object_skeleton **skeleton)
{
    struct disk_engine *engine = context;
    unsigned entries = USABLE_ENTRIES + engine->cpus * HOARDED_PER_CPU, slots = MIN_SLOTS;

    while (slots < (unsigned)engine->cpus * SLOTS_PER_CPU)
        slots *= 2;
    disk_bpf__destroy(engine->bpf);
    struct disk_bpf *bpf = engine->bpf = disk_bpf__open();
    if (!bpf)
        return -errno;
    *skeleton = bpf->skeleton;
    bpf->rodata->slot_count = slots;
    TRY(SET_HIERARCHY(bpf, engine->hierarchy));
    TRY(bpf_map__set_max_entries(bpf->maps.slots, slots));
    TRY(bpf_map__set_max_entries(bpf->maps.overflow, entries));
    TRY(bpf_map__set_max_entries(bpf->maps.parents, entries));
    TRY(bpf_map__set_max_entries(bpf->maps.loop_pages, entries));
    return bpf_map__set_max_entries(bpf->maps.dirtiers, entries);
}

/* Attaches a raw_tp program, and returns its link. */
static int attach(const struct disk_engine *engine, const struct bpf_program *program,
                  const char *tracepoint)
{
    const struct loaded_program *loaded = engine->programs.at;

    while (loaded->program != program)
        loaded++;
    int link = bpf_raw_tracepoint_open(tracepoint, loaded->fd);
    return link < 0 ? fail_errno("cannot attach to the tracepoint %s", tracepoint) : link;
}

int disk_engine_open(int hierarchy, struct disk_engine **opened)
{
    AUTO(disk_engine_close) struct disk_engine *engine = calloc(1, sizeof *engine);

    if (!engine)
        return fail_memory();
    engine->dirty_link = engine->queue_link = -1;
    engine->hierarchy = hierarchy;
    engine->cpus = TRY(nr_cpu_ids());
    if (!(engine->drained = calloc(MAX_DISK_ACCOUNTS, sizeof *engine->drained)))
        return fail_memory();
    TRY(bpf_programs_load(&engine->programs, "the BPF programs that time the disks", open_skeleton,
                          engine));
    engine->dirty_link = attach(engine, engine->bpf->progs.on_dirty, "writeback_dirty_folio");
    if (engine->dirty_link < 0)
        engine->dirty_link =
            TRY(attach(engine, engine->bpf->progs.on_dirty, "writeback_dirty_page"));
    void *accounts = mmap(NULL, ACCOUNTS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                          bpf_map__fd(engine->bpf->maps.accounts), 0);
    if (accounts == MAP_FAILED)
        return fail_errno("cannot map the disks' accounts");
    engine->accounts = accounts;
    *opened = TAKE(engine);
    return 0;
}

void disk_engine_close(struct disk_engine *engine)
{
    if (!engine)
        return;
    close_cleanup(&engine->dirty_link);
    close_cleanup(&engine->queue_link);
    bpf_programs_close(&engine->programs);
    if (engine->accounts)
        munmap(engine->accounts, ACCOUNTS_SIZE);
    disk_bpf__destroy(engine->bpf);
    free(engine->drained);
    free(engine->counts.list.at);
    free(engine);
}

static int drain_account(struct disk_engine *engine, size_t index, uint64_t now)
{
    struct disk_account *account = &engine->accounts[index];
    struct drained_account *drained = &engine->drained[index];

    if (!__atomic_load_n(&account->key.cgroup, __ATOMIC_ACQUIRE))
        return 0; /* a CPU has claimed it, and is still writing its key */
    struct disk_count count = { .key = account->key };
    for (size_t i = 0; i < sizeof count.sums / sizeof(__u64); i++)
        ((__u64 *)&count.sums)[i] = __atomic_load_n((__u64 *)&account->sums + i, __ATOMIC_RELAXED);
    if (memcmp(&count.sums, &drained->sums, sizeof count.sums) != 0) {
        disk_sums_add(&count.sums, &drained->sums, -1);
        disk_sums_add(&drained->sums, &count.sums, 1);
        drained->changed_at = now;
        if (count.sums.cached_bytes[DISK_READ])
            count.cached_reads = EXCHANGE(account->cached_reads, (struct page_sketch){ 0 });
        return ARRAY_PUSH(engine->counts.list, count);
    }
    if (!drained->changed_at) {
        drained->changed_at = now;
    } else if (now - drained->changed_at > IDLE_NS) {
        drained->changed_at = 0;
        account->key.cgroup = 0;
        __atomic_sub_fetch(&engine->bpf->bss->account_claims[index], 1, __ATOMIC_RELEASE);
    }
    return 0;
}

int disk_engine_drain(struct disk_engine *engine, const struct disk_counts **counts)
{
    const __u32 *claims = engine->bpf->bss->account_claims;
    uint64_t now = now_ns(), lost = engine->bpf->bss->lost_requests;

    engine->counts.list.count = 0;
    for (size_t i = 0; i < MAX_DISK_ACCOUNTS; i++)
        if (claims[i])
            TRY(drain_account(engine, i, now));
    engine->counts.lost = lost != engine->lost;
    engine->lost = lost;
    *counts = &engine->counts;
    return 0;
}

uint64_t disk_engine_parent(const struct disk_engine *engine, uint64_t cgroup)
{
    uint64_t parent;

    return bpf_map_lookup_elem(bpf_map__fd(engine->bpf->maps.parents), &cgroup, &parent) ? 0
                                                                                         : parent;
}

void disk_engine_name(const struct disk_engine *engine, uint32_t device,
                      char name[KERNEL_DISK_NAME_SIZE])
{
    struct known_disk known = { 0 };

    (void)bpf_map_lookup_elem(bpf_map__fd(engine->bpf->maps.known_disks), &device, &known);
    memcpy(name, known.name, KERNEL_DISK_NAME_SIZE);
}

int disk_engine_watch_copies(struct disk_engine *engine, uint32_t device, bool wanted)
{
    int map = bpf_map__fd(engine->bpf->maps.copying_disks);

    if (!wanted) {
        (void)bpf_map_delete_elem(map, &device);
        return 0;
    }
    if (engine->queue_link < 0)
        engine->queue_link = TRY(attach(engine, engine->bpf->progs.on_queue, "block_bio_queue"));
    return bpf_map_update_elem(map, &device, &device, BPF_ANY)
               ? fail_errno("cannot watch the writes to a stacked disk")
               : 0;
}

int disk_engine_list_throttled(struct disk_engine *engine,
                               void (*found)(void *context, uint64_t cgroup), void *context)
{
    AUTO_CLOSE int iterator =
        TRY(bpf_iterate(&engine->programs, engine->bpf->progs.list_throttled, NULL));
    uint64_t cgroup;
    int status;

    while ((status = bpf_iterator_next(iterator, &cgroup, sizeof cgroup)) > 0)
        found(context, cgroup);
    return status;
}
