# Included by the Makefile. Bundles the console into $(WEB_DIR), a flat folder of text files.

WEB_DIR = $(BUILD)/share/hutch/web
