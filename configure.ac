AC_PREREQ([2.69])
AC_INIT([stintd], [0.1.0])
AC_CONFIG_SRCDIR([src/cmd/stintd.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.13 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])
m4_include([build-aux/probes.m4])
m4_include([build-aux/apache.m4])

AC_PROG_CC
dnl From Autoconf 2.70 on, the line above asks for C99 too.
m4_version_prereq([2.70], [], [AC_PROG_CC_C99])
AC_PROG_AWK
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
AC_PROG_RANLIB

dnl Sockets and pid files go where the system has them, unless an option names another place.
AS_IF([test -z "$runstatedir"], [runstatedir='${localstatedir}/run'])
AS_IF([test "$localstatedir $runstatedir" = '${prefix}/var ${localstatedir}/run'],
    [AS_IF([test -d /run], [runstatedir=/run], [runstatedir=/var/run])])
AC_SUBST([runstatedir])

AC_SEARCH_LIBS([socket], [socket])
AC_SEARCH_LIBS([inet_ntop], [nsl])
AC_SEARCH_LIBS([clock_gettime], [rt])
AC_SEARCH_LIBS([pthread_create], [pthread])

dnl src/base/compat*.c do without each of these.
AC_CHECK_FUNCS([accept4 closefrom sched_getaffinity])
AC_CHECK_HEADERS([linux/inet_diag.h])
AC_CHECK_DECLS([SO_ACCEPTCONN], [], [], [[#include <sys/socket.h>]])
AC_CHECK_MEMBERS([struct stat.st_mtim, struct stat.st_mtimespec])

dnl STINTD_NEED(NAME, HEADERS, FUNCTION, LIBRARY, DEBIAN PACKAGE, FEDORA PACKAGE)
dnl Notes a library that is missing, so that one run can name them all.
missing=
AC_DEFUN([STINTD_NEED], [
    found=no
    AC_CHECK_HEADERS([$2], [found=yes; break])
    AS_IF([test $found = yes], [AC_SEARCH_LIBS([$3], [$4], [], [found=no])])
    AS_IF([test $found = no], [missing="$missing
  $1: install $5 (Debian, Ubuntu) or $6 (Fedora, RHEL)"])
])
STINTD_NEED([libevent 2.1], [event2/event.h], [event_config_set_max_dispatch_interval], [event],
    [libevent-dev], [libevent-devel])
STINTD_NEED([hiredis], [hiredis/hiredis.h], [redisAsyncConnect], [hiredis],
    [libhiredis-dev], [hiredis-devel])
STINTD_NEED([iniparser 4.1], [iniparser/iniparser.h iniparser.h], [iniparser_set_error_callback],
    [iniparser], [libiniparser-dev], [iniparser-devel])
dnl The symbols of SHA-256 differ between systems, so the library is known by another.
STINTD_NEED([libmd], [sha256.h], [MD5Init], [md], [libmd-dev], [libmd-devel])
dnl Only stint.fcgi links with libfcgi, and only stintctl with zlib.
common_libs=$LIBS
STINTD_NEED([libfcgi], [fcgiapp.h], [FCGX_Accept_r], [fcgi], [libfcgi-dev], [fcgi-devel])
STINTD_NEED([zlib], [zlib.h], [gzbuffer], [z], [zlib1g-dev], [zlib-devel])
LIBS=$common_libs
AS_IF([test -n "$missing"], [AC_MSG_ERROR([these libraries are missing:$missing])])

dnl TLS towards Redis is optional: hiredis has it from 1.0, if it was built with OpenSSL.
have_tls=no
AC_CHECK_HEADER([openssl/ssl.h],
    [AC_CHECK_LIB([hiredis_ssl], [redisInitiateSSL], [have_tls=yes], [], [-lssl -lcrypto])])
AS_IF([test $have_tls = yes], [
    LIBS="-lhiredis_ssl -lssl -lcrypto $LIBS"
    AC_DEFINE([HAVE_HIREDIS_SSL], [1], [Define if hiredis can speak TLS.])
])

dnl STINTD_WANT(NAME, HEADER, FUNCTION, LIBRARY, PURPOSE, [CODE THAT MUST COMPILE])
dnl An optional library. Sets have_NAME, HAVE_NAME and NAME_LIBS; --with-NAME insists on it.
AC_DEFUN([STINTD_WANT], [
    AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [do not read $5])])
    have_$1=no
    AS_IF([test "$with_$1" != no],
        [AC_CHECK_HEADER([$2], [AC_CHECK_LIB([$4], [$3], [have_$1=yes])], [], [$6])])
    AS_IF([test $have_$1 = yes], [
        AC_DEFINE(AS_TR_CPP([HAVE_$1]), [1], [Define if $1 is there to read $5.])
        AC_SUBST(AS_TR_CPP([$1_LIBS]), [-l$4])
    ], [test "$with_$1" = yes], [AC_MSG_ERROR([--with-$1 was given, but $2 or -l$4 is missing])])
])
dnl Its inline functions need the atomic builtins of the compiler that built it, which tcc lacks.
STINTD_WANT([jansson], [jansson.h], [json_string_length], [jansson], [JSON logs and address lists],
    [[#include <jansson.h>
void release(json_t *value) { json_decref(value); }]])
LIBS="$JANSSON_LIBS $LIBS"
STINTD_WANT([lmdb], [lmdb.h], [mdb_env_set_assert], [lmdb], [a state file],
    [[#include <lmdb.h>
#include <sys/file.h>
int lock = LOCK_EX;]])
LIBS="$LMDB_LIBS $LIBS"
dnl Only stintctl links with libarchive.
STINTD_WANT([libarchive], [archive.h], [archive_read_support_filter_xz], [archive],
    [bzip2, xz and zstd logs])

STINTD_TIME_64
STINTD_HARDENING
STINTD_APACHE

AC_CHECK_LIB([cmocka], [_cmocka_run_group_tests], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test $have_cmocka = yes])

AC_ARG_ENABLE([strict],
    [AS_HELP_STRING([--enable-strict], [for development: C99 with many warnings, as errors])])
AS_IF([test "$enable_strict" = yes], [
    STRICT_CFLAGS="-std=c99 -pedantic -Wall -Wextra -Werror -Wshadow -Wconversion -Wformat=2"
    STRICT_CFLAGS="$STRICT_CFLAGS -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition"
    STRICT_CFLAGS="$STRICT_CFLAGS -Wwrite-strings -Wcast-qual -Wundef -Wvla"
    STRICT_CFLAGS="$STRICT_CFLAGS -Wno-format-truncation"
])
AC_SUBST([STRICT_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AC_MSG_NOTICE([The Apache module, mod_stintd: $have_module])
AC_MSG_NOTICE([TLS towards Redis: $have_tls])
AC_MSG_NOTICE([JSON logs and address lists (Jansson): $have_jansson])
AC_MSG_NOTICE([A state file (LMDB): $have_lmdb])
AC_MSG_NOTICE([bzip2, xz and zstd logs (libarchive): $have_libarchive])
AC_MSG_NOTICE([Runs on a clock past January 2038: $stintd_cv_time_64])
AC_MSG_NOTICE([Hardening:${HARDEN_CFLAGS:- none}$HARDEN_LDFLAGS])
