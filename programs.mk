# Included by the Makefile. Each program links whole folders and its own list of libraries.
# CONTRIBUTING.md says with what privilege each one runs.

SOURCE_FOLDERS = lib proto store core handlers fcgi relay guest root cli
LIBEXEC = $(BUILD)/libexec/hutch

# $(call objects,FOLDERS[,VARIANT]) and $(call archives,FOLDERS). A shared folder is an archive, from
# which a program takes only what it calls.
objects = $(patsubst %.c,$(BUILD)/$(or $(2),host)/%.o,$(sort $(shell find $(1) -name '*.c')))
archives = $(patsubst %,$(BUILD)/archives/%.a,$(1))

DECLARATIONS := $(wildcard handlers/*.c handlers/*/*.c)
WORKER_HANDLERS := $(call objects,$(DECLARATIONS) $(wildcard handlers/*/worker))
BASE_LIBS = -ljansson -lunistring -lnettle

PROGRAMS = $(BUILD)/bin/hutch \
	$(addprefix $(LIBEXEC)/hutch-,init manager config image backup database database-copy worker \
	background relay supervisor jailed jailed-archive jailed-backup guest)

$(BUILD)/bin/hutch: LIBS = -lcurl -lwslay -lcrypto -larchive -lz
$(BUILD)/bin/hutch: $(call objects,cli)

ROOT_COMMANDS = $(addprefix $(LIBEXEC)/hutch-,init image database)
$(ROOT_COMMANDS): LIBS = -lseccomp -lbtrfsutil -lsubid
$(ROOT_COMMANDS): $(call archives,root/common root/rootless root/fs)
$(LIBEXEC)/hutch-init: $(call objects,root/init)
$(LIBEXEC)/hutch-image: $(call objects,root/image)
$(LIBEXEC)/hutch-database: $(call objects,root/database/main.c)

$(LIBEXEC)/hutch-manager: LIBS = -lseccomp
$(LIBEXEC)/hutch-manager: $(call objects,root/manager)

$(LIBEXEC)/hutch-config: LIBS = -lcurl -lcrypto -linih -lcap -lseccomp
$(LIBEXEC)/hutch-config: $(call objects,root/config) $(call archives,store)

$(LIBEXEC)/hutch-database-copy: LIBS = -lsqlite3 -lseccomp
$(LIBEXEC)/hutch-database-copy: $(call objects,root/database/unprivileged) $(call archives,store)

$(LIBEXEC)/hutch-backup: LIBS = -lbtrfsutil -lsubid
$(LIBEXEC)/hutch-backup: $(call objects,root/backup) \
	$(call archives,root/common root/rootless root/fs)

$(LIBEXEC)/hutch-jailed-backup: LIBS = -larchive -lzstd -lsqlite3 -lseccomp
$(LIBEXEC)/hutch-jailed-backup: $(call objects,root/jailed/backup) \
	$(call archives,root/fs store)

CORE_LIBS = -lsqlite3 -lzstd -lhiredis -ljwt -lseccomp -lcrypto
$(LIBEXEC)/hutch-worker: LIBS = $(CORE_LIBS) -lfcgi -lz
$(LIBEXEC)/hutch-worker: $(filter-out $(call objects,fcgi/background),$(call objects,fcgi core)) \
	$(WORKER_HANDLERS) $(call archives,store)

$(LIBEXEC)/hutch-background: LIBS = $(CORE_LIBS) -lcurl
$(LIBEXEC)/hutch-background: $(call objects,fcgi/background core) \
	$(call objects,$(DECLARATIONS),background) $(call archives,store)

$(LIBEXEC)/hutch-relay: LIBS = -lhiredis -levent_openssl -levent_extra -levent_core -lwslay -lssl \
	-lcrypto -lseccomp
$(LIBEXEC)/hutch-relay: $(call objects,relay) $(call archives,store/redis)

$(LIBEXEC)/hutch-supervisor: LIBS = -lseccomp -lbtrfsutil
$(LIBEXEC)/hutch-supervisor: $(call objects,root/supervisor) $(call archives,root/fs)

$(LIBEXEC)/hutch-jailed: LIBS = -lz -lseccomp
$(LIBEXEC)/hutch-jailed: $(call objects,$(addprefix root/jailed/,main.c layer snapshot usage)) \
	$(call archives,root/fs)

$(LIBEXEC)/hutch-jailed-archive: LIBS = -larchive -lz -lseccomp
$(LIBEXEC)/hutch-jailed-archive: $(call objects,$(addprefix root/jailed/,archive image layer)) \
	$(call archives,root/fs)

$(LIBEXEC)/hutch-guest: LIBS = -larchive -lacl -llzma -lzstd -llz4 -lbz2 -lz
$(LIBEXEC)/hutch-guest: $(call objects,guest $(wildcard handlers/*/guest)) \
	$(call objects,$(DECLARATIONS),guest)

# The guest is static, so that it needs nothing from an image. A sanitizer cannot be, so with one
# the guest borrows the image's libc. hutch-jailed is static so that a job starts sooner.
LINK_LIBS = -pie $(LIBS) $(BASE_LIBS) -lm
$(LIBEXEC)/hutch-guest $(LIBEXEC)/hutch-jailed: LINK_LIBS = $(if $(SANITIZE),\
	-pie -static-libasan -static-libubsan -Xlinker -Bstatic $(LIBS) $(BASE_LIBS) -Xlinker -Bdynamic,\
	-static-pie $(LIBS) $(BASE_LIBS)) -lm

# Sandboxes' seccomp filters are compiled here, and not by root at each start. The compiler is built
# in one step, so that no sanitizer or fuzzer is linked into it.
$(BUILD)/filters/compiler: $(wildcard root/filters/*.[ch] root/fs/confined/brokered_calls.[ch] \
		$(addprefix lib/,error.[ch] memory.[ch] seccomp.[ch])) | packages
	@echo "LINK $@" && mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(WARNINGS) -o $@ $(filter %.c,$^) -lseccomp
$(BUILD)/filters/filters.o: $(BUILD)/filters/compiler root/fs/confined/filter.h
	@$< >$(@:.o=.c) && $(COMPILE) -c -o $@ $(@:.o=.c)
$(BUILD)/archives/root/fs.a: $(BUILD)/filters/filters.o

# Programs run under ids of their own, so they must be executable whatever the umask is.
$(PROGRAMS): $(call archives,proto lib)
	@echo "LINK $@" && mkdir -p $(@D)
	@$(LINK) -o $@ $(filter %.o,$^) -Wl,--start-group $(filter %.a,$^) -Wl,--end-group $(LINK_LIBS)
	@chmod 755 $@

# A folder's time changes when a file leaves it.
.SECONDEXPANSION:
$(BUILD)/archives/%.a: $$(filter-out $$(ANY)/main.o,$$(call objects,$$*)) $$(shell find $$* -type d)
	@mkdir -p $(@D) && rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)
ANY = %

# For the tests, which link a part of any program.
HOST_LIBS = -lfcgi -lsqlite3 -lhiredis -levent_openssl -levent_extra -levent_core -lwslay -ljwt \
	-lseccomp -lcap -lbtrfsutil -lcurl -lssl -lcrypto -linih -larchive -lzstd -lz -lsubid $(BASE_LIBS) -lm
