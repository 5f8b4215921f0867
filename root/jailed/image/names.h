/* Giving and taking the names of images; see proto/image_jobs.h. These jobs read no image. */
#pragma once

#include "root/fs/jail_serve.h"

jail_function publish_image_run, remove_image_run;
