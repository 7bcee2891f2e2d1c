dnl Strict warnings. They are errors only on request, since a newer compiler finds new ones.
AC_DEFUN([PP_WARNINGS], [
  AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
  WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2"
  WARNING_CFLAGS="$WARNING_CFLAGS -Wundef -Wvla -Wwrite-strings"
  AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
  AC_SUBST([WARNING_CFLAGS])
])
