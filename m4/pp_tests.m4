dnl What the tests need.
AC_DEFUN([PP_TESTS], [
  PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([no cmocka: "make check" will fail])])
  PKG_CHECK_MODULES([LIBMONO], [monosgen-2], [have_libmono=yes], [have_libmono=no])
  AM_CONDITIONAL([HAVE_LIBMONO], [test "$have_libmono" = yes])
  AC_ARG_VAR([EMULATOR], [the command that runs programs built for another CPU, for the tests])
])
