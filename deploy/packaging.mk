PREFIX ?= /usr/local
DESTDIR ?=
SHARE = $(DESTDIR)$(PREFIX)/share

.PHONY: install uninstall deb manifests

build/topogate.1: build/topogate deploy/package/man-page deploy/package/topogate.1.in
	deploy/package/man-page $< >$@.tmp && mv $@.tmp $@

install: build/topogate build/topogate.1
	install -D build/topogate "$(DESTDIR)$(PREFIX)/bin/topogate"
	ln -sf topogate "$(DESTDIR)$(PREFIX)/bin/kubectl-topogate"
	install -D -m 644 build/topogate.1 "$(SHARE)/man/man1/topogate.1"
	install -D -m 644 deploy/package/completion.bash "$(SHARE)/bash-completion/completions/topogate"
	install -d "$(SHARE)/topogate" "$(SHARE)/doc/topogate"
	cp -R $(filter-out deploy/package deploy/packaging.mk deploy/render,$(wildcard deploy/*)) "$(SHARE)/topogate"
	cp -R $(wildcard README.md CHANGELOG.md docs) "$(SHARE)/doc/topogate"
	ln -sfn ../../topogate "$(SHARE)/doc/topogate/deploy"
	chmod -R a+rX "$(SHARE)/topogate" "$(SHARE)/doc/topogate"

uninstall:
	rm -rf "$(DESTDIR)$(PREFIX)/bin/topogate" "$(DESTDIR)$(PREFIX)/bin/kubectl-topogate" \
		"$(SHARE)/man/man1/topogate.1" \
		"$(SHARE)/bash-completion/completions/topogate" "$(SHARE)/topogate" "$(SHARE)/doc/topogate"

deb: build/topogate build/topogate.1
	rm -rf build/deb
	umask 022 && $(MAKE) install DESTDIR=build/deb/debian/topogate PREFIX=/usr
	deploy/package/deb build/deb $(VERSION) build

manifests:
	HELM=$$(tests/tools/fetch helm) deploy/render
