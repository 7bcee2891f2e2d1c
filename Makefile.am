ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -include config.h -I$(top_srcdir) -I$(top_builddir)
AM_CFLAGS = -std=gnu11 -pthread -fvisibility=hidden $(WARNING_CFLAGS)
# For the agent. The daemon and the client pass times to libevent, so theirs are as wide as the system's.
WIDE_TIME_CFLAGS =
if TARGET_ARMV7
WIDE_TIME_CFLAGS += -D_TIME_BITS=64
endif

bin_PROGRAMS =
sbin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md docs scripts setup.cfg eslint.config.js package.json package-lock.json
TESTS =
dist_man_MANS =

include proto/local.am
include jitcore/local.am
include agent/local.am
include examples/local.am
include daemon/collect/local.am
include daemon/local.am
include daemon/bpf/local.am
include cli/local.am
include tools/local.am
include tests/local.am
include bench/local.am

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +
