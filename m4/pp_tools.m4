dnl What the daemon and the client need.
AC_DEFUN([PP_TOOLS], [
  PKG_CHECK_MODULES([EVENT], [libevent >= 2.1])
  PKG_CHECK_MODULES([TLS], [libevent_openssl libssl >= 3.0 libcrypto])
  PKG_CHECK_MODULES([JANSSON], [jansson >= 2.12])
  PKG_CHECK_MODULES([NCURSES], [ncursesw])
])
