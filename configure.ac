AC_PREREQ([2.69])
AC_INIT([pitchpipe], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-pax -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AM_PROG_AS
AM_PROG_AR
AC_SYS_LARGEFILE
AC_CANONICAL_HOST
dnl Every library is position independent, so each file is compiled once.
LT_INIT([disable-static pic-only])
PKG_PROG_PKG_CONFIG

PP_WARNINGS
PP_PROTO
PP_JITCORE
PP_TOOLS
PP_DAEMON
PP_BPF
PP_TESTS

AC_CONFIG_FILES([Makefile agent/pitchpipe.pc])
AC_OUTPUT
