AC_INIT([sensor], [1.0])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC

PKG_CHECK_VAR([TENON], [tenon], [tenon], [], [AC_MSG_ERROR([install Tenon, or set TENON or PKG_CONFIG_PATH])])
AC_ARG_VAR([CPU], [Tenon's target; the default is portable])
: "${CPU:=portable}"
CPU_FLAGS=$("$TENON" targets "$CPU") || exit 1
AC_SUBST([CPU_FLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
