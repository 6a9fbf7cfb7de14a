/* The exporter's HTTP server. It has a thread of its own, and shares with the thread that measures
 * only a pointer to the newest page, so that no client can hold measuring up. */
#pragma once

#include "base/cleanup.h"
#include "exporter/exposition.h"

struct http;

enum refusal { REFUSED_CONNECTIONS, REFUSED_RATE, REFUSED_SLOW, REFUSED_INVALID, REFUSALS };

/* Binds "HOST:PORT", "[IPV6]:PORT" or ":PORT". It does not listen yet. */
int http_open(struct http **http, const char *address);
void http_close(struct http *http);
DEFINE_CLEANUP(struct http *, http_close)

/* What was bound, in numbers. */
const char *http_address(const struct http *http);

/* Takes the page over and leaves it empty, perhaps with an older page's memory. If no newer page
 * comes within `fresh_ns`, the server answers 503 and not with old numbers. */
int http_publish(struct http *http, struct exposition *page, uint64_t fresh_ns);

/* Listens, and starts the thread. Call it after the first page, with the signals blocked. */
int http_start(struct http *http);

uint64_t http_refused(struct http *http, enum refusal reason);
