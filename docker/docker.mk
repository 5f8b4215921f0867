# Included by the Makefile. The container image and its test.
