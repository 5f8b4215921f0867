/* What a restore's first job leaves in its draft for the second; see proto/backup.h. */
#pragma once

#define DRAFT_DIR "draft"

/* Each of these files holds pairs of texts, and each text ends with a NUL. */
#define DRAFT_NAMES "names" /* an image's name, and the id of its build */
/* A file of a new build, and that of an installed one to which it is a hard link. */
#define DRAFT_LINKS "links"
