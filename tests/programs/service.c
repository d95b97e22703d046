/* service (server | client) ADDRESS FILE: requests over TCP, of which a few are slow to handle.
 * The server writes its port to FILE, where the client finds it. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), abort()))

enum { requests = 3000, slow_one_in = 100 };
static volatile double sink;

static __attribute__((noinline)) void look_up(int key) {
    sink += key;
}

static __attribute__((noinline)) void rebuild_index(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    for (const double end = now.tv_sec + now.tv_nsec * 1e-9 + 0.02; now.tv_sec + now.tv_nsec * 1e-9 < end;) {
        for (int i = 0; i < 100000; i++) sink += i;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    }
}

static void serve(struct sockaddr_in address, const char* file) {
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    socklen_t size = sizeof address;
    CHECK(bind(listener, (struct sockaddr*)&address, size) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (struct sockaddr*)&address, &size) == 0);
    char port[8];
    sprintf(port, "%d", ntohs(address.sin_port));
    CHECK(symlink(port, file) == 0);
    const int connection = accept(listener, NULL, NULL);
    for (int key = 0; recv(connection, &key, sizeof key, MSG_WAITALL) == sizeof key;) {
        key % slow_one_in == slow_one_in / 2 ? rebuild_index() : look_up(key);
        CHECK(send(connection, &key, sizeof key, 0) == sizeof key);
    }
}

static void ask(struct sockaddr_in address, const char* file) {
    char port[8] = "";
    while (readlink(file, port, sizeof port - 1) < 0) usleep(1000);
    address.sin_port = htons(atoi(port));
    const int connection = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(connection, (struct sockaddr*)&address, sizeof address) == 0);
    for (int key = 0, answer = 0; key < requests; key++) {
        CHECK(send(connection, &key, sizeof key, 0) == sizeof key);
        CHECK(recv(connection, &answer, sizeof answer, MSG_WAITALL) == sizeof answer && answer == key);
    }
}

int main(int argc, char** argv) {
    struct sockaddr_in address = {.sin_family = AF_INET};
    if (argc != 4 || inet_pton(AF_INET, argv[2], &address.sin_addr) != 1) return 2;
    (strcmp(argv[1], "server") == 0 ? serve : ask)(address, argv[3]);
    return 0;
}
