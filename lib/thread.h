#pragma once

#include <pthread.h>

#include "lib/error.h"

/* Runs `body(argument)` on a detached thread with a small stack. */
int thread_start(void *(*body)(void *), void *argument, struct error *err);

static inline pthread_mutex_t *mutex_acquire(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void mutex_release(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Holds `mutex` until the end of the enclosing block. */
#define hold_mutex(mutex) owned_by(mutex_release) pthread_mutex_t *held = mutex_acquire(mutex)
