#include "cli/run.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"

enum { CANNOT_RUN = 126, NOT_FOUND = 127, KILLED = 128, MAX_FDS = 8, GRACE_MS = 2000 };

/* What the user started us with. */
static struct {
    struct rlimit descriptors;
    struct cpuset cpus;
    bool cpus_changed;
    sigset_t blocked;
    sighandler_t on_pipe, on_child, on_size;
} inherited;

void run_prepare_process(void)
{
    getrlimit(RLIMIT_NOFILE, &inherited.descriptors);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){ inherited.descriptors.rlim_max, inherited.descriptors.rlim_max });
    sigprocmask(SIG_BLOCK, NULL, &inherited.blocked);
    inherited.on_pipe = signal(SIGPIPE, SIG_IGN);
    inherited.on_size = signal(SIGXFSZ, SIG_IGN);
    inherited.on_child = signal(SIGCHLD, SIG_DFL);
}

void run_avoid_cpus(const struct cpuset *cpus)
{
    if (!inherited.cpus_changed &&
        sched_getaffinity(0, sizeof inherited.cpus, (cpu_set_t *)&inherited.cpus))
        return;
    struct cpuset rest = inherited.cpus;
    cpuset_subtract(&rest, cpus);
    if (!cpuset_count(&rest)) {
        memset(&rest, 0xff, sizeof rest);
        cpuset_subtract(&rest, cpus);
    }
    inherited.cpus_changed |= !sched_setaffinity(0, sizeof rest, (cpu_set_t *)&rest);
}

static _Noreturn void be_child(char **command, int gate)
{
    char go;

    setrlimit(RLIMIT_NOFILE, &inherited.descriptors);
    signal(SIGPIPE, inherited.on_pipe);
    signal(SIGXFSZ, inherited.on_size);
    signal(SIGCHLD, inherited.on_child);
    sigprocmask(SIG_SETMASK, &inherited.blocked, NULL);
    if (inherited.cpus_changed)
        sched_setaffinity(0, sizeof inherited.cpus, (cpu_set_t *)&inherited.cpus);
    if (read(gate, &go, 1) == 1) {
        execvp(command[0], command);
        send(gate, &errno, sizeof errno, MSG_NOSIGNAL);
    }
    _exit(NOT_FOUND);
}

int run_open(struct run *run, char **command)
{
    sigset_t signals;
    struct sigaction on_hangup;
    int gate[2];

    *run = (struct run){ .command = command, .signals = -1, .gate = -1 };
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    if (!sigaction(SIGHUP, NULL, &on_hangup) && on_hangup.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    run->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (run->signals < 0)
        return fail_errno("cannot wait for signals");
    if (!command)
        return 0;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
        return fail_errno("cannot start %s", command[0]);
    AUTO_CLOSE int theirs = gate[1];
    run->gate = gate[0];
    pid_t child = fork();
    if (child < 0)
        return fail_errno("cannot start %s", command[0]);
    if (child == 0) {
        close(run->gate);
        be_child(command, theirs);
    }
    run->child = child;
    return 0;
}

static bool reap(struct run *run, int flags)
{
    int status;

    if (!run->child || wait4(run->child, &status, flags, &run->usage) != run->child)
        return false;
    run->status = WIFSIGNALED(status) ? KILLED + WTERMSIG(status) : WEXITSTATUS(status);
    run->child = 0;
    return true;
}

int run_start(struct run *run, uint64_t duration_ns)
{
    AUTO_CLOSE int gate = TAKE_FD(run->gate);
    int code;

    run->deadline = duration_ns ? now_ns() + duration_ns : 0;
    if (gate < 0 || write(gate, "", 1) != 1 || read(gate, &code, sizeof code) != sizeof code)
        return 0;
    reap(run, 0);
    run->status = code == ENOENT ? NOT_FOUND : CANNOT_RUN;
    return fail(ENOEXEC, "cannot run %s: %s", run->command[0], strerror(code));
}

static void take_signals(struct run *run)
{
    struct signalfd_siginfo info;

    while (read(run->signals, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGCHLD) {
            run->over |= reap(run, WNOHANG);
            continue;
        }
        run->signal = info.ssi_signo;
        run->over = true;
        /* The terminal sends its signals to the child as well. */
        if (run->child && info.ssi_code != SI_KERNEL)
            kill(run->child, run->signal);
    }
}

int run_wait(struct run *run, struct pollfd *fds, size_t count, int timeout_ms)
{
    struct pollfd all[MAX_FDS + 1] = { { .fd = run->signals, .events = POLLIN } };
    uint64_t wait = timeout_ms < 0 ? UINT64_MAX : timeout_ms * NS_PER_MS, now = now_ns();
    int ready = 0;

    if (run->deadline)
        wait = MIN(wait, run->deadline - MIN(now, run->deadline));
    for (size_t i = 0; i < count; i++)
        all[i + 1] = (struct pollfd){ fds[i].fd, fds[i].events };
    struct timespec timeout = timespec_of(wait);
    if (ppoll(all, count + 1, wait == UINT64_MAX ? NULL : &timeout, NULL) < 0 && errno != EINTR)
        return fail_errno("cannot wait");
    for (size_t i = 0; i < count; i++) {
        fds[i].revents = all[i + 1].revents;
        ready += fds[i].revents != 0;
    }
    if (all[0].revents)
        take_signals(run);
    run->over |= run->deadline && now_ns() >= run->deadline;
    return ready;
}

int run_close(struct run *run)
{
    bool ended_here = run->child && !run->signal;
    uint64_t patience = now_ns() + GRACE_MS * NS_PER_MS;

    close_cleanup(&run->gate);
    if (ended_here)
        kill(run->child, SIGTERM);
    while (run->child && !reap(run, WNOHANG) && now_ns() < patience)
        if (poll(&(struct pollfd){ .fd = run->signals, .events = POLLIN }, 1, GRACE_MS / 10) > 0)
            take_signals(run);
    if (run->child) {
        kill(run->child, SIGKILL);
        reap(run, 0);
    }
    close_cleanup(&run->signals);
    return ended_here ? 0 : run->status;
}
