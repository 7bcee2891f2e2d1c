dnl What the daemon alone needs, and where its service files go.
AC_DEFUN([PP_DAEMON], [
  PKG_CHECK_MODULES([DAEMON], [inih libcap libisal libsystemd])
  AC_ARG_WITH([dygraphs], [AS_HELP_STRING([--with-dygraphs=FILE], [dygraph.min.js, which is built into the page])],
    [], [with_dygraphs=/usr/share/javascript/dygraphs/dygraph.min.js])
  AS_IF([test ! -f "$with_dygraphs"], [AC_MSG_ERROR([$with_dygraphs is missing: install libjs-dygraphs])])
  AC_SUBST([DYGRAPHS_SCRIPT], [$with_dygraphs])
  AC_ARG_WITH([systemdunitdir], [AS_HELP_STRING([--with-systemdunitdir=DIR], [where systemd's units go])],
    [], [with_systemdunitdir='${prefix}/lib/systemd/system'])
  AC_SUBST([systemdunitdir], [$with_systemdunitdir])
])
