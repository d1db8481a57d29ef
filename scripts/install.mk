# make install, make uninstall and make deb. scripts/package/files says what goes where.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= $(if $(filter /usr /usr/,$(PREFIX)),/etc,$(PREFIX)/etc)

PLACES = $(foreach name,BUILD DESTDIR PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR SYSCONFDIR, \
	$(name)='$($(name))')

.PHONY: install uninstall deb
install: all
	@$(PLACES) scripts/package/files install

uninstall:
	@$(PLACES) scripts/package/files uninstall

deb: all
	@BUILD='$(BUILD)' VERSION='$(VERSION)' MAKE='$(MAKE)' scripts/package/deb
