# Included by the Makefile. The tests in a virtual machine.
