dnl What the tests need.
AC_DEFUN([PP_TESTS], [
  PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([no cmocka: "make check" will fail])])
])
