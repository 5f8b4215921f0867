/* The least that a FastCGI program can do: 1 KiB for any request, on the socket in argv[1]. */
#include <fcgiapp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/thread.h"

static int listener;

static void *respond(void *unused)
{
    char body[KIB];
    memset(body, 'x', sizeof(body));

    FCGX_Request request;
    FCGX_InitRequest(&request, listener, 0);
    while (FCGX_Accept_r(&request) == 0) {
        FCGX_PutS("Content-Length: 1024\r\n\r\n", request.out);
        FCGX_PutStr(body, sizeof(body), request.out);
        FCGX_Finish_r(&request);
    }
    return unused;
}

int main(int argc, char **argv)
{
    umask(0);
    if (argc != 2 || FCGX_Init() != 0 || (listener = FCGX_OpenSocket(argv[1], SOMAXCONN)) < 0)
        return EXIT_FAILURE;

    for (long cores = sysconf(_SC_NPROCESSORS_ONLN); cores > 1; cores--)
        thread_start(respond, NULL, &(struct error){ 0 });
    respond(NULL);
    return EXIT_FAILURE;
}
