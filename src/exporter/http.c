#include "exporter/http.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "exporter/listener.h"

/* docs/serve.md states these limits. */
enum {
    MAX_CLIENTS = 64,
    CLIENT_SLOTS = 2 * MAX_CLIENTS, /* one that was cut off keeps its slot until it is closed */
    MAX_REQUEST_BYTES = 16 * 1024,
    REQUEST_SECONDS = 5,
    ANSWER_SECONDS = 20,
    SCRAPES_PER_SECOND = 20,
    SCRAPE_BURST = 40,
    PEER_BUCKETS = 64,
    BLOCK_BYTES = 128 * 1024,
};

struct page {
    struct exposition text;
    uint64_t stale_at;
    atomic_uint references;
};

struct client {
    bool connected, has_asked;
    int fd;
    struct in6_addr peer;
    /* The library's own timeout starts again with every byte, so a trickle would outlast it.
     * 0 for a free slot, and for a client that was cut off. */
    uint64_t deadline;
};

struct http {
    char address[ADDRESS_SIZE];
    int listener, stop;
    struct MHD_Daemon *daemon;
    pthread_t thread;
    bool running;

    pthread_mutex_t lock; /* held only to take or replace `page` */
    struct page *page;
    _Atomic uint64_t refused[REFUSALS];

    /* The server thread's. */
    struct client clients[CLIENT_SLOTS];
    uint64_t rate_clock; /* each scrape moves it on; it may run a burst ahead of the real one */
    uint64_t last_scrape[PEER_BUCKETS]; /* by a hash of the client's address */
};

struct download {
    struct page *page;
    struct exposition_cursor cursor;
};

static void page_release(struct page *page)
{
    if (!page || --page->references)
        return;
    exposition_clear(&page->text);
    free(page);
}
DEFINE_CLEANUP(struct page *, page_release)

static struct page *page_hold(struct http *http)
{
    pthread_mutex_lock(&http->lock);
    struct page *page = http->page;
    page->references++;
    pthread_mutex_unlock(&http->lock);
    return page;
}

int http_publish(struct http *http, struct exposition *text, uint64_t fresh_ns)
{
    struct page *page = malloc(sizeof *page);

    if (!page)
        return fail_memory();
    *page = (struct page){ .text = *text, .stale_at = now_ns() + fresh_ns, .references = 1 };
    *text = (struct exposition){ 0 };
    pthread_mutex_lock(&http->lock);
    struct page *old = http->page;
    http->page = page;
    pthread_mutex_unlock(&http->lock);
    /* No reader can take the old page any more. */
    if (old && old->references == 1) {
        *text = EXCHANGE(old->text, *text);
        exposition_reset(text);
    }
    page_release(old);
    return 0;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    /* Without keep-alive, one deadline bounds the whole life of a connection. */
    bool queued = MHD_add_response_header(response, "Connection", "close") &&
                  MHD_add_response_header(response, "Content-Type", type) &&
                  MHD_add_response_header(response, "X-Content-Type-Options", "nosniff") &&
                  MHD_add_response_header(response, "Allow", "GET, HEAD") &&
                  MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued ? MHD_YES : MHD_NO;
}

static enum MHD_Result send_text(struct MHD_Connection *connection, unsigned status,
                                 const char *text)
{
    return respond(
        connection, status, "text/plain",
        MHD_create_response_from_buffer(strlen(text), (char *)text, MHD_RESPMEM_PERSISTENT));
}

static ssize_t download_read(void *context, uint64_t position, char *buffer, size_t size)
{
    struct download *download = context;
    size_t length = exposition_read(&download->page->text, &download->cursor, buffer, size);

    (void)position; /* a response that has one reader is read in order */
    return length ? (ssize_t)length : MHD_CONTENT_READER_END_OF_STREAM;
}

static void download_end(void *context)
{
    page_release(((struct download *)context)->page);
    free(context);
}

static enum MHD_Result send_page(struct MHD_Connection *connection, struct page *page)
{
    AUTO_FREE struct download *download = calloc(1, sizeof *download);
    struct MHD_Response *response =
        download ? MHD_create_response_from_callback(page->text.size, BLOCK_BYTES, download_read,
                                                     download, download_end)
                 : NULL;

    if (response) {
        page->references++;
        TAKE(download)->page = page;
    }
    return respond(connection, MHD_HTTP_OK, EXPOSITION_TYPE, response);
}

/* An address that has not scraped for a second always may, so that a client which uses up the rate
 * does not shut out Prometheus. */
static bool may_scrape(struct http *http, const struct in6_addr *peer, uint64_t now)
{
    const uint64_t spacing = NS_PER_SECOND / SCRAPES_PER_SECOND;
    size_t hash = 0;

    for (size_t i = 0; i < sizeof peer->s6_addr; i++)
        hash = hash * 31 + peer->s6_addr[i];
    uint64_t *last = &http->last_scrape[hash % PEER_BUCKETS];
    if (http->rate_clock < now + SCRAPE_BURST * spacing)
        http->rate_clock = MAX(http->rate_clock, now) + spacing;
    else if (now < *last + NS_PER_SECOND)
        return false;
    *last = now;
    return true;
}

static bool has_body(struct MHD_Connection *connection)
{
    const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");

    return (length && strcmp(length, "0") != 0) ||
           MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Transfer-Encoding");
}

// NOLINTBEGIN(readability-non-const-parameter): the library's signature
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *body_size, void **request)
// NOLINTEND(readability-non-const-parameter)
{
    struct http *http = context;
    struct client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    AUTO(page_release) struct page *page = page_hold(http);
    bool reads = !strcmp(method, "GET") || !strcmp(method, "HEAD");
    uint64_t now = now_ns();

    (void)version, (void)body, (void)body_size, (void)request;
    if (!client || !client->deadline)
        return MHD_NO;
    client->has_asked = true;
    client->deadline = now + ANSWER_SECONDS * NS_PER_SECOND;
    if (!reads || has_body(connection)) {
        http->refused[REFUSED_INVALID]++;
        return send_text(connection, reads ? 413 : 405, "only GET and HEAD, with no body\n");
    }
    if (strcmp(path, "/metrics") != 0 && strcmp(path, "/healthz") != 0)
        return send_text(connection, strcmp(path, "/") ? 404 : 200,
                         "cgperf: /metrics and /healthz\n");
    if (now > page->stale_at)
        return send_text(connection, 503, "measuring has stalled\n");
    if (!strcmp(path, "/healthz"))
        return send_text(connection, 200, "ok\n");
    if (!may_scrape(http, &client->peer, now)) {
        http->refused[REFUSED_RATE]++;
        return send_text(connection, 429, "too many scrapes\n");
    }
    return exposition_finish(&page->text) < 0
               ? send_text(connection, 500, "no memory for the page\n")
               : send_page(connection, page);
}

static struct in6_addr peer_of(const struct sockaddr *address)
{
    struct in6_addr peer = { 0 };

    if (address->sa_family == AF_INET6)
        return ((const struct sockaddr_in6 *)address)->sin6_addr;
    peer.s6_addr32[0] = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
    return peer;
}

static void cut_off(struct http *http, struct client *client, enum refusal reason)
{
    /* A reset, so that the kernel drops what the client has not read. */
    const struct linger reset = { .l_onoff = 1, .l_linger = 0 };

    setsockopt(client->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    shutdown(client->fd, SHUT_RDWR);
    client->deadline = 0;
    http->refused[reason]++;
}

/* A new client always gets in. At the limit, clients are grouped by their address and by whether
 * they have sent a request, and the oldest of the largest group goes. So neither idle connections
 * nor stuck downloads displace a health check or a scrape, even one from the same address. */
static void make_room(struct http *http)
{
    struct client *end = http->clients + CLIENT_SLOTS, *oldest = NULL;
    size_t active = 0, largest = 0;

    for (struct client *at = http->clients; at < end; at++) {
        size_t group = 0;

        if (!at->deadline)
            continue;
        active++;
        for (const struct client *other = http->clients; other < end; other++)
            group += other->deadline && other->has_asked == at->has_asked &&
                     IN6_ARE_ADDR_EQUAL(&other->peer, &at->peer);
        if (!oldest || group > largest || (group == largest && at->deadline < oldest->deadline)) {
            largest = group;
            oldest = at;
        }
    }
    if (active >= MAX_CLIENTS)
        cut_off(http, oldest, REFUSED_CONNECTIONS);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
                          enum MHD_ConnectionNotificationCode what)
{
    struct http *http = context;

    if (what == MHD_CONNECTION_NOTIFY_CLOSED) {
        if (*client)
            *(struct client *)*client = (struct client){ 0 };
        return;
    }
    make_room(http);
    for (struct client *at = http->clients; !*client && at < http->clients + CLIENT_SLOTS; at++) {
        if (at->connected)
            continue;
        at->connected = true;
        at->fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        at->peer = peer_of(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
        at->deadline = now_ns() + REQUEST_SECONDS * NS_PER_SECOND;
        *client = at;
    }
}

/* Returns the milliseconds until the next deadline, or -1. */
static int cut_off_slow(struct http *http)
{
    uint64_t now = now_ns(), next = UINT64_MAX;

    for (struct client *at = http->clients; at < http->clients + CLIENT_SLOTS; at++) {
        if (at->deadline > now)
            next = MIN(next, at->deadline);
        else if (at->deadline)
            cut_off(http, at, REFUSED_SLOW);
    }
    return next == UINT64_MAX ? -1 : (int)((next - now) / NS_PER_MS) + 1;
}

static void *serve(void *context)
{
    struct http *http = context;
    struct pollfd fds[] = {
        { .fd = http->stop, .events = POLLIN },
        { .fd = MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
          .events = POLLIN },
    };

    while (!fds[0].revents) {
        MHD_UNSIGNED_LONG_LONG soon;

        MHD_run(http->daemon);
        int wait = cut_off_slow(http);
        /* We gave the library no timeouts, so it asks for one only if it has work left. */
        poll(fds, COUNT_OF(fds), MHD_get_timeout(http->daemon, &soon) ? 0 : wait);
    }
    return NULL;
}

int http_open(struct http **opened, const char *address)
{
    AUTO(http_close) struct http *http = malloc(sizeof *http);

    if (!http)
        return fail_memory();
    *http = (struct http){ .listener = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
    http->stop = eventfd(0, EFD_CLOEXEC);
    if (http->stop < 0)
        return fail_errno("cannot start the HTTP server");
    http->listener = listener_bind(address, http->address);
    TRY(http->listener);
    *opened = TAKE(http);
    return 0;
}

int http_start(struct http *http)
{
    TRY(listener_listen(http->listener, http->address));
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL, 0, NULL, NULL, answer, http, MHD_OPTION_LISTEN_SOCKET,
        TAKE_FD(http->listener), MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_BYTES,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)CLIENT_SLOTS, MHD_OPTION_NOTIFY_CONNECTION,
        on_connection, http, MHD_OPTION_END);
    if (!http->daemon)
        return fail_errno("cannot start the HTTP server on %s", http->address);
    errno = pthread_create(&http->thread, NULL, serve, http);
    http->running = !errno;
    return http->running ? 0 : fail_errno("cannot start the HTTP server's thread");
}

void http_close(struct http *http)
{
    if (http->running) {
        eventfd_write(http->stop, 1);
        pthread_join(http->thread, NULL);
    }
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    close_cleanup(&http->listener);
    close_cleanup(&http->stop);
    page_release(http->page);
    free(http);
}

const char *http_address(const struct http *http)
{
    return http->address;
}

uint64_t http_refused(struct http *http, enum refusal reason)
{
    return http->refused[reason];
}
