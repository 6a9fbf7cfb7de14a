#include "bpf/request_engine.h"

#include <bpf/bpf.h>

#include "base/error.h"
#include "bpf/bpf_loader.h"
#include "request.skel.h"

/* More than the ring holds, so that a drain ends even if events come faster than they are taken. */
enum { MAX_DRAINED = 65536 };

/* How the sockets other than TCP's connections are seen, the best first. */
enum other_hooks { BY_TRACEPOINTS, BY_FUNCTIONS, BY_NOTHING };

struct request_engine {
    struct request_bpf *bpf;
    struct bpf_programs programs;
    struct ring_buffer *ring;
    int hierarchy;
    enum other_hooks other_hooks;
    request_event_fn *take;
    void *context;
    size_t drained;
    int error;
    bool dropping;
};

static int open_skeleton(void *context, struct bpf_object_skeleton **skeleton)
{
    struct request_engine *engine = context;

    request_bpf__destroy(engine->bpf);
    struct request_bpf *bpf = engine->bpf = request_bpf__open();
    if (!bpf)
        return -errno;
    *skeleton = bpf->skeleton;
    bpf_program__set_autoload(bpf->progs.on_data, engine->other_hooks == BY_TRACEPOINTS);
    bpf_program__set_autoload(bpf->progs.on_read, engine->other_hooks == BY_TRACEPOINTS);
    bpf_program__set_autoload(bpf->progs.enter_readable, engine->other_hooks == BY_FUNCTIONS);
    bpf_program__set_autoload(bpf->progs.exit_unix_read, engine->other_hooks == BY_FUNCTIONS);
    return SET_HIERARCHY(bpf, engine->hierarchy);
}

static int take_event(void *context, void *event, size_t size)
{
    struct request_engine *engine = context;

    if (!engine->dropping && size == sizeof(struct request_event))
        engine->error = engine->take(engine->context, event);
    return engine->error < 0 || ++engine->drained == MAX_DRAINED ? -EAGAIN : 0;
}

static int load(struct request_engine *engine)
{
    for (;; engine->other_hooks++) {
        int error = bpf_programs_load(&engine->programs, "the BPF programs that time requests",
                                      open_skeleton, engine);

        if (error != -EOPNOTSUPP || engine->other_hooks == BY_NOTHING)
            return error;
    }
}

int request_engine_open(int hierarchy, request_event_fn *take, void *context,
                        struct request_engine **opened)
{
    AUTO(request_engine_close) struct request_engine *engine = calloc(1, sizeof *engine);

    if (!engine)
        return fail_memory();
    *engine = (struct request_engine){ .hierarchy = hierarchy, .take = take, .context = context };
    TRY(load(engine));
    engine->ring =
        ring_buffer__new(bpf_map__fd(engine->bpf->maps.events), take_event, engine, NULL);
    if (!engine->ring)
        return fail_errno("cannot map the ring of requests");
    *opened = TAKE(engine);
    return 0;
}

void request_engine_close(struct request_engine *engine)
{
    if (!engine)
        return;
    ring_buffer__free(engine->ring);
    bpf_programs_close(&engine->programs);
    request_bpf__destroy(engine->bpf);
    free(engine);
}

bool request_engine_lacks_unix(const struct request_engine *engine)
{
    return engine->other_hooks == BY_NOTHING;
}

static int consume(struct request_engine *engine, bool dropping)
{
    engine->dropping = dropping;
    engine->drained = engine->error = 0;
    ring_buffer__consume(engine->ring);
    return engine->error;
}

int request_engine_resume(struct request_engine *engine)
{
    struct bpf_programs *programs = &engine->programs;

    for (struct loaded_program *at = programs->at; at < programs->at + programs->count; at++)
        if (at->program && at->link < 0 && (at->link = bpf_raw_tracepoint_open(NULL, at->fd)) < 0)
            return fail_errno("cannot attach the BPF programs that time requests");
    consume(engine, true);
    engine->bpf->bss->session++;
    __atomic_store_n(&engine->bpf->bss->reporting, true, __ATOMIC_RELEASE);
    return 0;
}

/* To attach and detach such a hook costs more than all of its calls in between. */
static bool fires_seldom(const struct request_engine *engine, const struct bpf_program *program)
{
    return program == engine->bpf->progs.on_retransmit ||
           program == engine->bpf->progs.on_new_task || program == engine->bpf->progs.on_state;
}

void request_engine_detach(struct request_engine *engine)
{
    __u8 *servers = engine->bpf->bss->servers;

    engine->bpf->bss->reporting = false;
    for (size_t i = 0; i < engine->programs.count; i++)
        if (engine->programs.at[i].program && !fires_seldom(engine, engine->programs.at[i].program))
            close_cleanup(&engine->programs.at[i].link);
    for (size_t i = 0; i < SERVER_SLOTS; i++)
        servers[i] -= servers[i] > 0;
}

int request_engine_drain(struct request_engine *engine)
{
    bool ran_full = !__atomic_load_n(&engine->bpf->bss->reporting, __ATOMIC_ACQUIRE);

    TRY(consume(engine, false));
    return ran_full;
}
