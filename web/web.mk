# Included by the Makefile. Bundles the console into $(WEB_DIR), a flat folder of text files.

WEB_DIR = $(BUILD)/share/hutch/web
WEB_MODULES = web/node_modules/.package-lock.json
# With the folders, so that removing a file counts as a change.
WEB_SOURCES := web/build.js web/tsconfig.json $(shell find web/src web/static)

# A sub-make with another BUILD copies this bundle, and does not make its own.
WEB_BUNDLE ?= $(BUILD)/console
export WEB_BUNDLE := $(WEB_BUNDLE)

all: $(WEB_DIR)/index.html

$(WEB_MODULES): web/package-lock.json | packages
	@echo "NPM  web" && cd web && npm ci --omit=dev --loglevel=error >/dev/null

$(WEB_BUNDLE)/index.html: $(WEB_SOURCES) $(WEB_MODULES)
	@echo "WEB  $(@D)" && node web/build.js $(@D)

$(WEB_DIR)/index.html: $(WEB_BUNDLE)/index.html
	@rm -rf $(@D) && install -d -m 755 $(@D) && install -m 644 $(<D)/* $(@D)
