# Included by the Makefile. `make install`, `make deb` and their tests.
