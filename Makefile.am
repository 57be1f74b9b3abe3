AM_CPPFLAGS = -I$(srcdir)/src -DSYSCONFDIR='"$(sysconfdir)"' -DRUNSTATEDIR='"$(runstatedir)"' \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"'
ARFLAGS = cr
LDADD = libstintd.a

sbin_PROGRAMS = stintd stintctl
pkglibexec_PROGRAMS = stint.fcgi
noinst_LIBRARIES = libstintd.a libctl.a

stintd_SOURCES = src/cmd/stintd.c src/cmd/process.c src/cmd/process.h
stintctl_SOURCES = src/cmd/stintctl.c
stintctl_LDADD = libctl.a $(LDADD) $(LIBARCHIVE_LIBS) -lz
stintctl_LDFLAGS = $(AM_LDFLAGS) $(STINTCTL_LDFLAGS)
stint_fcgi_SOURCES = src/cmd/stint_fcgi.c src/front/libfcgi.c
stint_fcgi_LDADD = $(LDADD) -lfcgi
# The same with its libraries inside, for shared hosting. Only `make stint.cgi` builds it.
EXTRA_PROGRAMS = stint.cgi
stint_cgi_SOURCES = $(stint_fcgi_SOURCES)
stint_cgi_LDADD = $(stint_fcgi_LDADD) -lm
stint_cgi_LDFLAGS = -static -s
MOSTLYCLEANFILES = $(EXTRA_PROGRAMS)
AM_CFLAGS = $(HARDEN_CFLAGS) $(STRICT_CFLAGS)
AM_LDFLAGS = $(HARDEN_LDFLAGS)

include src/local.am
include src/apache/local.am

nodist_libstintd_a_SOURCES = embedded/script.c embedded/refusal.c embedded/status.c
nodist_libstintd_a_SOURCES += embedded/head.c
nodist_libstintd_a_SOURCES += embedded/read_clock.c embedded/set_override.c
nodist_libstintd_a_SOURCES += embedded/find_keys.c embedded/edit_keys.c
nodist_libstintd_a_SOURCES += embedded/add_usage.c embedded/grant.c
CLEANFILES = $(nodist_libstintd_a_SOURCES)

# In the order in which they make up the script.
lua = $(srcdir)/src/store/lua
script_parts = $(lua)/prelude.lua $(lua)/fixed_window.lua $(lua)/sliding_log.lua \
	$(lua)/sliding_counter.lua $(lua)/token_bucket.lua $(lua)/leaky_bucket.lua $(lua)/decide.lua
embed = $(MKDIR_P) embedded && $(SHELL) $(srcdir)/build-aux/embed.sh

embedded/script.c: $(script_parts)
	$(AM_V_GEN)$(embed) embedded_script_lua $(script_parts) >$@.new && mv $@.new $@
embedded/read_clock.c: $(lua)/read_clock.lua
	$(AM_V_GEN)$(embed) embedded_read_clock_lua $(lua)/read_clock.lua >$@.new && mv $@.new $@
embedded/set_override.c: $(lua)/set_override.lua
	$(AM_V_GEN)$(embed) embedded_set_override_lua $(lua)/set_override.lua >$@.new && mv $@.new $@
embedded/find_keys.c: $(lua)/find_keys.lua
	$(AM_V_GEN)$(embed) embedded_find_keys_lua $(lua)/find_keys.lua >$@.new && mv $@.new $@
embedded/edit_keys.c: $(lua)/edit_keys.lua
	$(AM_V_GEN)$(embed) embedded_edit_keys_lua $(lua)/edit_keys.lua >$@.new && mv $@.new $@
embedded/add_usage.c: $(lua)/add_usage.lua
	$(AM_V_GEN)$(embed) embedded_add_usage_lua $(lua)/add_usage.lua >$@.new && mv $@.new $@
grant_parts = $(lua)/prelude.lua $(lua)/fixed_window.lua $(lua)/grant.lua
embedded/grant.c: $(grant_parts)
	$(AM_V_GEN)$(embed) embedded_grant_lua $(grant_parts) >$@.new && mv $@.new $@
embedded/refusal.c: $(srcdir)/www/refusal.html
	$(AM_V_GEN)$(embed) embedded_refusal_html $(srcdir)/www/refusal.html >$@.new && mv $@.new $@
embedded/head.c: $(srcdir)/www/head.html
	$(AM_V_GEN)$(embed) embedded_head_html $(srcdir)/www/head.html >$@.new && mv $@.new $@
embedded/status.c: $(srcdir)/www/status.html
	$(AM_V_GEN)$(embed) embedded_status_html $(srcdir)/www/status.html >$@.new && mv $@.new $@

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = etc/completion/stintctl

EXTRA_DIST = .ci .clang-format .clang-tidy .flake8 .luacheckrc LICENSE autogen.sh bench \
	build-aux/embed.sh debian docs etc quickstart.sh src/store/lua www
EXTRA_DIST += tests/build.sh tests/coverage.sh tests/installing tests/installing.sh tests/lint.sh \
	tests/matrix.sh tests/packages.sh tests/portability tests/portability.sh tests/run.sh \
	tests/scenarios

include docs/man/local.am
include tests/local.am

# Shipped files name the default places. This puts in the configured ones.
relocate = sed -e 's|/run/stintd|$(runstatedir)/stintd|g' \
	-e 's|/usr/local/etc/stintd|$(sysconfdir)/stintd|g' \
	-e 's|/usr/local/libexec/stintd|$(pkglibexecdir)|g' \
	-e 's|/usr/local/sbin/stint|$(sbindir)/stint|g' \
	-e 's|/usr/local/share/doc/stintd|$(docdir)|g' \
	-e 's|/usr/local/share/stintd|$(pkgdatadir)|g'
settings = $(DESTDIR)$(sysconfdir)/stintd
list_shared = cd $(srcdir) && \
	find etc www/refusal.html -name completion -prune -o -type f ! -name '.*' ! -name '*~' -print

# Nothing in the administrator's folder is ever replaced. The presets are a link, so that
# `include = presets/NAME.ini` finds them, and an upgrade renews them.
install-data-local:
	@for file in `$(list_shared)`; do \
		copy="$(DESTDIR)$(pkgdatadir)/$$file"; $(MKDIR_P) "$${copy%/*}" && \
		$(INSTALL_DATA) "$(srcdir)/$$file" "$$copy" && \
		$(relocate) "$(srcdir)/$$file" >"$$copy" || exit; done
	$(MKDIR_P) "$(settings)" "$(DESTDIR)$(docdir)"
	@for page in $(srcdir)/docs/*.*; do \
		copy="$(DESTDIR)$(docdir)/$${page##*/}"; $(INSTALL_DATA) "$$page" "$$copy" || exit; \
		case $$page in */installing.md) ;; *.md) \
			$(relocate) -e 's|](\.\./etc/|]($(pkgdatadir)/etc/|g' "$$page" >"$$copy" || exit ;; \
		esac; done
	test -e "$(settings)/stintd.ini" || test -h "$(settings)/stintd.ini" || \
		$(INSTALL_DATA) "$(DESTDIR)$(pkgdatadir)/etc/stintd.ini" "$(settings)/stintd.ini"
	test -e "$(settings)/presets" || test -h "$(settings)/presets" || \
		ln -s "$(pkgdatadir)/etc/presets" "$(settings)/presets"

# A configuration stays if it was edited, and a folder if it holds anything else.
uninstall-hook:
	@for file in `$(list_shared)`; do rm -f "$(DESTDIR)$(pkgdatadir)/$$file"; done
	@for page in $(srcdir)/docs/*.*; do rm -f "$(DESTDIR)$(docdir)/$${page##*/}"; done
	@if test ! -h "$(settings)/stintd.ini" && \
		$(relocate) $(srcdir)/etc/stintd.ini | cmp -s - "$(settings)/stintd.ini"; \
		then rm "$(settings)/stintd.ini"; fi
	@case `ls -ld "$(settings)/presets" 2>/dev/null` in \
		*"-> $(pkgdatadir)/etc/presets") rm "$(settings)/presets" ;; esac
	@find "$(DESTDIR)$(pkgdatadir)" -depth -type d -exec rmdir {} \; 2>/dev/null || :
	@rmdir "$(settings)" "$(DESTDIR)$(docdir)" "$(DESTDIR)$(pkglibexecdir)" 2>/dev/null || :

dist-hook:
	chmod -R u+w "$(distdir)"
	find "$(distdir)" \( -name __pycache__ -o -name .hypothesis \) -prune -exec rm -rf {} \;
