/* The built-in page, whose files are part of the program. */
#ifndef PITCHPIPE_HTTP_PAGE_H
#define PITCHPIPE_HTTP_PAGE_H

#include "daemon/http/server.h"

/* False if no file has that path. */
bool page_serve(struct exchange *exchange, const char *path);

#endif
