dnl Decides whether mod_stintd is built, and sets APACHE_CPPFLAGS and APACHE_LDFLAGS for it. apxs is
dnl only asked where the headers are: the module is compiled like the rest, with the builder's flags.
AC_DEFUN([STINTD_APACHE], [
    AC_ARG_WITH([apxs],
        [AS_HELP_STRING([--with-apxs@<:@=PROGRAM@:>@],
            [build mod_stintd for the Apache of this apxs @<:@default: if one is found@:>@])])
    AS_CASE([$with_apxs/$cross_compiling],
        [no/* | /yes], [APXS=],
        [yes/* | /*], [AC_PATH_PROGS([APXS], [apxs apxs2], [],
            [$PATH:/usr/sbin:/usr/local/sbin:/usr/local/apache2/bin])],
        [APXS=$with_apxs])
    have_module="no, for want of apxs (apache2-dev on Debian, httpd-devel on Fedora)"
    AS_IF([test "$with_apxs" = no], [have_module=no])
    AS_IF([test -n "$APXS"], [
        AC_MSG_CHECKING([whether a module for Apache 2.4 can be built])
        APACHE_CPPFLAGS=`"$APXS" -q EXTRA_CPPFLAGS 2>&AS_MESSAGE_LOG_FD`
        for query in INCLUDEDIR APR_INCLUDEDIR APU_INCLUDEDIR; do
            folder=`"$APXS" -q $query 2>&AS_MESSAGE_LOG_FD`
            test -z "$folder" || APACHE_CPPFLAGS="$APACHE_CPPFLAGS -isystem $folder"
        done
        APACHE_LDFLAGS=-shared
        for flag in $HARDEN_LDFLAGS; do
            test "$flag" = -pie || APACHE_LDFLAGS="$APACHE_LDFLAGS $flag"
        done
        given_cflags=$CFLAGS given_ldflags=$LDFLAGS given_libs=$LIBS
        CFLAGS="$APACHE_CPPFLAGS -fPIC $CFLAGS" LDFLAGS="$LDFLAGS $APACHE_LDFLAGS" LIBS=
        AC_LINK_IFELSE([AC_LANG_SOURCE([[
#include <httpd.h>
#include <apr_thread_mutex.h>
#include <http_config.h>
#include <util_varbuf.h>
apr_thread_mutex_t *mutex;
void grow(struct ap_varbuf *buffer) { ap_varbuf_grow(buffer, 1); }]])],
            [have_module=yes], [have_module="no, since Apache's headers do not compile"])
        CFLAGS=$given_cflags LDFLAGS=$given_ldflags LIBS=$given_libs
        AC_MSG_RESULT([$have_module])
    ])
    AS_IF([test "${with_apxs:-no}" != no && test "$have_module" != yes],
        [AC_MSG_ERROR([mod_stintd was asked for. Can it be built: $have_module])])
    AC_SUBST([APACHE_CPPFLAGS])
    AC_SUBST([APACHE_LDFLAGS])
    AM_CONDITIONAL([HAVE_MODULE], [test "$have_module" = yes])
])
