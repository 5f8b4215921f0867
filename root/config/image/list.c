#include "root/config/image/list.h"

#include "lib/text.h"
#include "proto/images.h"

int image_list_print(struct planner *planner, struct error *err)
{
    const char *folder = planner->config.image_dir;
    owned_dir DIR *readable = opendir(folder);
    if (!readable)
        return error_set(err, errno,
                         "cannot read the image folder %s (%m); `hutch image setup` makes it, and "
                         "--image-dir names another",
                         folder);

    json_auto_t *result = json_pack("{so}", "images", images_list(folder));
    if (json_get_flag(planner_options(planner), "json")) {
        print_json(result);
        return 0;
    }

    const json_t *images = json_object_get(result, "images");
    for (size_t i = 0; i < json_array_size(images); i++) {
        json_t *image = json_array_get(images, i);
        if (json_get_integer(image, "size") > 0)
            json_set_text(image, "size", size_text(json_get_integer(image, "size")).text);
    }
    print_table(images, CHOICES("name", "size", "build", "base"));
    return 0;
}
