#include "fcgi/store/redis.h"

#include "lib/io.h"
#include "lib/layout.h"
#include "lib/text.h"
#include "lib/thread.h"

#define REPLY_SECONDS 10

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static redisContext *idle[8];
static size_t idle_count;
static double patience = 3;

void redis_set_patience(double seconds)
{
    patience = seconds;
}

static redisContext *take_idle(void)
{
    hold_mutex(&mutex);
    while (idle_count > 0) {
        redisContext *connection = idle[--idle_count];
        if (!wait_for(connection->fd, POLLIN, 0))
            return connection;
        redisFree(connection); /* Redis has gone since */
    }
    return NULL;
}

static void put_back(redisContext *connection)
{
    hold_mutex(&mutex);
    if (!connection->err && idle_count < COUNT_OF(idle))
        idle[idle_count++] = connection;
    else
        redisFree(connection);
}

/* EAGAIN means that the command was not run. */
static int try_command(redisReply **reply, const char *format, va_list args, struct error *err)
{
    redisContext *connection = take_idle();
    if (!connection) {
        connection = redisConnectUnix(REDIS_SOCKET);
        if (!connection || connection->err) {
            redisFree(connection);
            return error_set(err, EAGAIN, "it is not running");
        }
        redisSetTimeout(connection, (struct timeval){ .tv_sec = REPLY_SECONDS });
    }

    owned_reply redisReply *answer = redisvCommand(connection, format, args);
    if (!answer)
        error_format(err, EIO, "%s", connection->errstr);
    put_back(connection);
    if (!answer)
        return error_result(err);
    if (answer->type == REDIS_REPLY_ERROR)
        return error_set(err, text_after(answer->str, "LOADING") ? EAGAIN : EIO, "%s", answer->str);

    if (reply)
        *reply = take_ptr(answer);
    return 0;
}

int redis_command(redisReply **reply, struct error *err, const char *format, ...)
{
    for (int64_t deadline = deadline_in(patience);; sleep_ms(20)) {
        va_list args;
        va_start(args, format);
        int status = try_command(reply, format, args, err);
        va_end(args);

        if (status == 0)
            return 0;
        if (status != -EAGAIN || clock_ms() >= deadline)
            return error_set(err, EHOSTDOWN, "Redis is unavailable (%s); try again shortly",
                             err->text);
    }
}
