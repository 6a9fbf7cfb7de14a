#include "cli/sink.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "cli/cli.h"
#include "output/records.h"

enum { OPTION_FORMAT = 0x1100 };

static const struct argp_option options[] = {
    { "format", OPTION_FORMAT, "FORMAT", 0, "table (the default), csv or json" },
    { "output", 'o', "FILE", 0, "Write to FILE" },
    { 0 },
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct sink *sink = state->input;

    if (key == OPTION_FORMAT) {
        cli_check_usage(format_parse(argument, &sink->format));
        sink->format_given = true;
    } else if (key == 'o') {
        sink->path = argument;
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp sink_argp = { .options = options, .parser = parse_option };

int sink_open(struct sink *sink, int fd)
{
    static char buffer[1 << 16];
    static bool buffer_taken;
    AUTO_CLOSE int own = -1;

    if (sink->path && strcmp(sink->path, "-") != 0) {
        sink->name = sink->path;
        own = open(sink->path, O_WRONLY | O_CREAT | O_CLOEXEC | (sink->append ? O_APPEND : O_TRUNC),
                   0666);
    } else {
        fd = sink->path ? STDOUT_FILENO : fd;
        sink->name = fd == STDOUT_FILENO   ? "standard output"
                     : fd == STDERR_FILENO ? "standard error"
                                           : "the descriptor of --log-fd";
        own = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    }
    sink->file = own < 0 ? NULL : fdopen(own, "w");
    if (!sink->file)
        return fail(EIO, "cannot write to %s: %s", sink->name, strerror(errno));
    (void)TAKE_FD(own);
    if (!buffer_taken)
        setvbuf(sink->file, buffer, _IOFBF, sizeof buffer);
    buffer_taken = true;
    return 0;
}

int sink_flush(struct sink *sink)
{
    if (fflush(sink->file) || ferror(sink->file))
        return fail(EIO, "cannot write to %s: %s", sink->name, strerror(errno));
    return 0;
}

int sink_close(struct sink *sink)
{
    if (!sink->file)
        return 0;
    int error = sink_flush(sink);
    if (fclose(TAKE(sink->file)) && !error)
        return fail(EIO, "cannot write to %s: %s", sink->name, strerror(errno));
    return error;
}
