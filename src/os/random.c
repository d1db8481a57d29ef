#include "os/random.h"

#include <errno.h>
#include <sys/random.h>

bool random_fill(void *memory, size_t size)
{
    size_t done = 0;

    while (done < size) {
        ssize_t count = getrandom((char *)memory + done, size - done, 0);

        if (count < 0 && errno != EINTR)
            return false;
        if (count > 0)
            done += (size_t)count;
    }
    return true;
}
