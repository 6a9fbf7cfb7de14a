/* Times each block request, finds whose it is, and how much of its time went to others' requests.
 * No hook runs while the disks are idle.
 *
 * The hooks run with cold caches, after the CPU has idled for the disk. So a task's direct I/O uses
 * only arrays, whose lookups the verifier inlines, and calls no helper but for the time and task.
 */
#include "bpf/disk_owner.bpf.h"
#include "bpf/disk_throttling.bpf.h"
#include "bpf/mix.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define MAX_PROBES 64
#define MAX_FRONT_MERGES 16
#define SKETCH_BATCH 32 /* pages */
#define MAX_SKETCH_BATCHES 32
#define NOT_FOUND (-1)
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* What a request costs a device besides its bytes, and what a flush of its cache does. */
#define REQUEST_WORK (16 << 10)
#define FLUSH_WORK (256 << 10)
/* Others delay a request only beyond this many times the device's quickest answer. */
#define NORMAL_SPREAD 2
/* A device that was never seen at rest is taken to answer this quickly. */
#define DEFAULT_QUICKEST_NS 1000000
/* A request that was merged into another never completes. Its slot is free again after this. */
#define ABANDONED_NS 60000000000ULL
/* Our clock and the block layer's agree at least this well. */
#define CLOCK_SLACK_NS 100000

const volatile __u32 slot_count = 1; /* a power of two */

/* It fills a cache line. */
struct started_request {
    __u64 bio; /* the request's first; 0 in a free slot */
    __u64 time, own_work, device_work;
    __u32 account, claims;
    __u32 cached, writeback;
    __u64 padding[2];
};

struct disk_state {
    __u64 work, quickest[DISK_DIRECTIONS + 1]; /* the last is for flushes */
    __u64 padding[4];
};

/* A request has the slot that its bio's address picks. If that is taken, it goes to `overflow`. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE); /* only to align the values */
    __type(key, __u32);
    __type(value, struct started_request);
} slots SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, __u64);
    __type(value, struct started_request);
} overflow SEC(".maps");

/* A hash table with open addressing. User space frees accounts, but never resets their sums. Two
 * CPUs may add the same key at once, and user space then adds up both accounts. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, MAX_DISK_ACCOUNTS);
    __type(key, __u32);
    __type(value, struct disk_account);
} accounts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, MAX_DISKS);
    __type(key, __u32);
    __type(value, struct disk_state);
} disk_states SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_DISKS);
    __type(key, __u32);
    __type(value, struct known_disk);
} known_disks SEC(".maps");

/* The devices that write copies of the bios that they get. User space lists them. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_DISKS);
    __type(key, __u32);
    __type(value, __u32);
} copying_disks SEC(".maps");

__u64 lost_requests;
__u32 account_claims[MAX_DISK_ACCOUNTS], disk_claims[MAX_DISKS];

/* Linux 5.10 has no compare-and-swap for BPF. Of two CPUs that add at once, the later reads 2. */
static __always_inline bool claim(__u32 *claims)
{
    if (*(volatile __u32 *)claims)
        return false;
    __sync_fetch_and_add(claims, 1);
    if (*(volatile __u32 *)claims == 1)
        return true;
    __sync_fetch_and_add(claims, -1);
    return false;
}

static __always_inline __u32 hash_of(__u64 value)
{
    return value * GOLDEN_RATIO >> 32;
}

static __always_inline void *element(void *array, __u32 index)
{
    return bpf_map_lookup_elem(array, &index);
}

static __always_inline struct bio *bio_argument(__u64 *arguments)
{
    struct bio *bio;

    /* The barriers keep the compiler from making one load of the two. */
    if (bpf_core_type_exists(struct trace_event_raw_block_get_rq)) {
        bio = (void *)arguments[1];
        asm volatile("" : "+r"(bio));
    } else {
        bio = (void *)arguments[0];
        asm volatile("r0 = 0" : "+r"(bio) : : "r0");
    }
    return bio;
}

static __always_inline struct gendisk *probe_disk(struct bio *bio)
{
    return bpf_core_field_exists(bio->bi_bdev) ? BPF_CORE_READ(bio, bi_bdev, bd_disk)
                                               : BPF_CORE_READ(bio, bi_disk);
}

/* The index of the disk's state, or NOT_FOUND if there is no room. */
__noinline int find_disk(__u32 device, __u64 gendisk)
{
    struct known_disk *known = bpf_map_lookup_elem(&known_disks, &device), added = { 0 };
    __u32 probe = 0;

    if (known)
        return known->index;
    for (; probe < MAX_PROBES; probe++) {
        added.index = (hash_of(device) + probe) & (MAX_DISKS - 1);
        if (claim(&disk_claims[added.index]))
            break;
    }
    struct disk_state *state = element(&disk_states, added.index);
    if (probe == MAX_PROBES || !state)
        return NOT_FOUND;
    for (int kind = 0; kind <= DISK_DIRECTIONS; kind++)
        state->quickest[kind] = DEFAULT_QUICKEST_NS;
    BPF_CORE_READ_STR_INTO(&added.name, (struct gendisk *)gendisk, disk_name);
    /* If another CPU has added the disk meanwhile, its state is the one to use. */
    bpf_map_update_elem(&known_disks, &device, &added, BPF_NOEXIST);
    known = bpf_map_lookup_elem(&known_disks, &device);
    return known ? (int)known->index : NOT_FOUND;
}

static __always_inline __u32 account_position(__u64 cgroup, __u32 device, __u32 flags, __u32 probe)
{
    return (hash_of(cgroup ^ (__u64)device << 24 ^ (__u64)flags << 56) + probe) &
           (MAX_DISK_ACCOUNTS - 1);
}

/* A freed account leaves a gap, so the search does not stop at one. */
__noinline int find_account(__u64 cgroup, __u32 device, __u32 flags)
{
    for (__u32 probe = 0; probe < MAX_PROBES; probe++) {
        __u32 index = account_position(cgroup, device, flags, probe);
        struct disk_account *account = element(&accounts, index);

        if (account && account->key.cgroup == cgroup && account->key.device == device &&
            account->key.flags == flags)
            return index;
    }
    return NOT_FOUND;
}

__noinline int add_account(__u64 cgroup, __u32 device, __u32 flags, int disk)
{
    __u32 probe = 0, index = 0;

    for (; probe < MAX_PROBES; probe++) {
        index = account_position(cgroup, device, flags, probe);
        if (claim(&account_claims[index]))
            break;
    }
    struct disk_account *account = element(&accounts, index);
    if (probe == MAX_PROBES || !account)
        return NOT_FOUND;
    account->disk = disk;
    account->key.device = device;
    account->key.flags = flags;
    asm volatile("" : : : "memory"); /* the cgroup comes last, as it makes the account visible */
    account->key.cgroup = cgroup;
    return index;
}

/* `submitter_owns` says that the owner is the current task's cgroup. */
static __always_inline int account_of(const struct owner *owner, struct bio *bio,
                                      bool submitter_owns)
{
    const struct disk_key *key = &owner->key;
    int index = find_account(key->cgroup, key->device, key->flags);

    if (index != NOT_FOUND)
        return index;
    int disk = find_disk(key->device, (__u64)probe_disk(bio));
    record_ancestors(submitter_owns ? (__u64)probe_cgroup((void *)bpf_get_current_task())
                                    : owner->cgroup);
    return disk == NOT_FOUND ? NOT_FOUND : add_account(key->cgroup, key->device, key->flags, disk);
}

static __always_inline struct started_request *slot_of(__u64 bio)
{
    return element(&slots, hash_of(low_bits(bio)) & (slot_count - 1));
}

static __always_inline bool remember(struct started_request *request)
{
    struct started_request *slot = slot_of(request->bio);

    if (!slot || (!claim(&slot->claims) && slot->bio != request->bio &&
                  (!slot->bio || request->time < slot->time + ABANDONED_NS)))
        return !bpf_map_update_elem(&overflow, &request->bio, request, BPF_ANY);
    slot->time = request->time;
    slot->own_work = request->own_work;
    slot->device_work = request->device_work;
    slot->account = request->account;
    slot->cached = request->cached;
    slot->writeback = request->writeback;
    slot->bio = request->bio;
    return true;
}

SEC("tp_btf/block_getrq")
int on_request(__u64 *arguments)
{
    struct bio *bio = bio_argument(arguments);
    struct owner owner = { 0 };

    if (!bio)
        return 0;
    struct gendisk *disk =
        bpf_core_field_exists(bio->bi_bdev) ? bio->bi_bdev->bd_disk : bio->bi_disk;
    owner.key.device = disk->major << 20 | disk->first_minor;
    bool direct = find_direct_owner(bio, &owner);
    if (!direct)
        find_owner(bio, &owner);
    if (disk->major == LOOP_MAJOR)
        note_loop_request(bio, true);

    struct started_request request = { .bio = (__u64)bio,
                                       .account = account_of(&owner, bio, direct),
                                       .cached = owner.cached,
                                       .writeback = owner.writeback };
    struct disk_account *account = element(&accounts, request.account);
    struct disk_state *state = account ? element(&disk_states, account->disk) : NULL;
    if (account && state) {
        request.own_work = account->sums.work;
        request.device_work = state->work;
        request.time = bpf_ktime_get_ns();
        if (remember(&request))
            return 0;
    }
    __sync_fetch_and_add(&lost_requests, 1);
    return 0;
}

/* The tracepoint is block_bio_queue. It is attached only where a device writes copies. */
SEC("raw_tp")
int on_queue(__u64 *arguments)
{
    struct bio *bio = bio_argument(arguments);
    struct owner owner = { 0 };

    if ((BPF_CORE_READ(bio, bi_opf) & REQ_OP_MASK) != DISK_WRITE)
        return 0;
    struct gendisk *disk = probe_disk(bio);
    owner.key.device = BPF_CORE_READ(disk, major) << 20 | BPF_CORE_READ(disk, first_minor);
    if (!bpf_map_lookup_elem(&copying_disks, &owner.key.device))
        return 0;
    find_owner(bio, &owner);
    owner.key.flags = (owner.key.flags & DISK_OF_BLKIO) | DISK_TO_COPY;

    struct disk_account *account = element(&accounts, account_of(&owner, bio, false));
    __u64 bytes = BPF_CORE_READ(bio, bi_iter.bi_size);
    if (!account) {
        __sync_fetch_and_add(&lost_requests, 1);
        return 0;
    }
    __sync_fetch_and_add(&account->sums.bytes[DISK_WRITE], bytes);
    if (owner.cached)
        __sync_fetch_and_add(&account->sums.cached_bytes[DISK_WRITE], bytes);
    /* These bios are not timed, so here the two waits only tell how much was not writeback. */
    __sync_fetch_and_add(&account->sums.wait, bytes);
    if (!owner.writeback)
        __sync_fetch_and_add(&account->sums.direct_wait, bytes);
    return 0;
}

/* The part of a request's time that went to the work which others got done meanwhile. */
static __always_inline __u64 delay_of(__u64 time, __u64 quickest, __u64 own, __u64 all)
{
    if (all <= DISK_FAIR_WORK * own || time <= NORMAL_SPREAD * quickest)
        return 0;
    __u64 by_work = time * (((all - DISK_FAIR_WORK * own) << 10) / all) >> 10;
    __u64 by_time = time - NORMAL_SPREAD * quickest;
    return by_work < by_time ? by_work : by_time;
}

static __always_inline void add_times(struct disk_sums *sums, struct disk_state *state,
                                      const struct started_request *request, __u32 kind)
{
    __u64 time = bpf_ktime_get_ns() - request->time;
    __u64 delay = delay_of(time, state->quickest[kind], sums->work - request->own_work,
                           state->work - request->device_work);

    if (time < state->quickest[kind])
        state->quickest[kind] = time;
    __sync_fetch_and_add(&sums->wait, time);
    if (!request->writeback)
        __sync_fetch_and_add(&sums->direct_wait, time);
    if (delay)
        __sync_fetch_and_add(&sums->delay, delay);
    if (delay && !request->writeback)
        __sync_fetch_and_add(&sums->direct_delay, delay);
}

/* The verifier checks this once, and not for each turn of its caller's loop. */
__noinline int sketch_batch(__u32 index, __u64 page, __u64 end)
{
    struct disk_account *account = element(&accounts, index);

    for (int i = 0; account && i < SKETCH_BATCH && page < end; i++)
        page_sketch_add(&account->cached_reads, mix(mix(account->key.device, page++), 0));
    return 0;
}

static __always_inline void sketch_read(__u32 account, __u64 sector, __u64 bytes)
{
    __u64 page = (sector << 9) / SKETCH_PAGE_SIZE, end = page + bytes / SKETCH_PAGE_SIZE;

    for (int i = 0; i < MAX_SKETCH_BATCHES && page < end; i++, page += SKETCH_BATCH)
        sketch_batch(account, page, end);
}

static __always_inline void count(const struct started_request *request, struct request *rq,
                                  __u64 bytes)
{
    struct disk_account *account = element(&accounts, request->account);
    struct disk_state *state = account ? element(&disk_states, account->disk) : NULL;
    __u32 operation = rq->bio->bi_opf & REQ_OP_MASK;

    if (!account || !state)
        return;
    if (account->key.device >> 20 == LOOP_MAJOR)
        note_loop_request((struct bio *)request->bio, false);
    struct disk_sums *sums = &account->sums;
    bytes = operation <= DISK_WRITE ? bytes : 0; /* a discard moves nothing */
    __u64 work = bytes ? bytes + REQUEST_WORK : FLUSH_WORK;
    __sync_fetch_and_add(&sums->work, work);
    __sync_fetch_and_add(&state->work, work);
    if (operation == DISK_READ) {
        __sync_fetch_and_add(&sums->bytes[DISK_READ], bytes);
        __sync_fetch_and_add(&sums->requests[DISK_READ], 1);
        if (request->cached) {
            __sync_fetch_and_add(&sums->cached_bytes[DISK_READ], bytes);
            sketch_read(request->account, rq->__sector, bytes);
        }
        if (rq->__sector == account->next_sector)
            __sync_fetch_and_add(&sums->sequential_bytes, bytes);
        account->next_sector = rq->__sector + (bytes >> 9);
        add_times(sums, state, request, DISK_READ);
    } else if (bytes) {
        __sync_fetch_and_add(&sums->bytes[DISK_WRITE], bytes);
        __sync_fetch_and_add(&sums->requests[DISK_WRITE], 1);
        if (request->cached)
            __sync_fetch_and_add(&sums->cached_bytes[DISK_WRITE], bytes);
        add_times(sums, state, request, DISK_WRITE);
    } else {
        add_times(sums, state, request, DISK_DIRECTIONS);
    }
}

/* The bio for which a request was made, or 0. Later bios may have been merged at its front. An
 * entry from before `earliest` is that of an abandoned request, whose bio has been used again. */
__noinline __u64 find_first_bio(__u64 bio, __u64 earliest)
{
    for (int i = 0; i <= MAX_FRONT_MERGES && bio; i++) {
        struct started_request *request = slot_of(bio);

        if (!request || request->bio != bio)
            request = bpf_map_lookup_elem(&overflow, &(__u64){ bio });
        if (request && request->time + CLOCK_SLACK_NS >= earliest)
            return bio;
        bio = (__u64)BPF_CORE_READ((struct bio *)bio, bi_next);
    }
    return 0;
}

SEC("tp_btf/block_rq_complete")
int on_complete(__u64 *arguments)
{
    struct request *rq = (void *)arguments[0];
    __u64 bio = (__u64)rq->bio, earliest = rq->start_time_ns;
    struct started_request *request = slot_of(bio);
    bool overflowed = false;

    if (!request || request->bio != bio || request->time + CLOCK_SLACK_NS < earliest) {
        bio = find_first_bio((__u64)BPF_CORE_READ(rq, bio), earliest);
        request = slot_of(bio);
        overflowed = !request || request->bio != bio;
        if (overflowed)
            request = bpf_map_lookup_elem(&overflow, &(__u64){ bio });
    }
    if (!request || !request->bio)
        return 0;
    count(request, rq, (__u32)arguments[2]);
    if (overflowed) {
        bpf_map_delete_elem(&overflow, &(__u64){ bio });
    } else {
        request->bio = 0;
        __sync_fetch_and_add(&request->claims, -1);
    }
    return 0;
}
