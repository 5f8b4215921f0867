#pragma once

#include "cli/backup/holds.h"
#include "cli/backup/pack.h"

/* Writes all entries of a backup, from the manifest to the summary. */
int pack_contents(struct packer *packer, struct holds *holds, bool with_images, struct error *err);
