#include "lib/thread.h"

int thread_start(void *(*body)(void *), void *argument, struct error *err)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 512 * KIB);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

    pthread_t thread;
    int code = pthread_create(&thread, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    if (code != 0)
        return error_set(err, EAGAIN, "too many calls are running at once; try again shortly");
    return 0;
}
