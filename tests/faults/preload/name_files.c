/*
 * A library for LD_PRELOAD that puts the files $HOSTS_FILE and $RESOLV_CONF_FILE in the places of
 * /etc/hosts and /etc/resolv.conf. Unlike a mount, it works in a chroot and in a container.
 */
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *redirect(const char *path)
{
    if (strcmp(path, "/etc/hosts") == 0)
        return getenv("HOSTS_FILE");
    if (strcmp(path, "/etc/resolv.conf") == 0)
        return getenv("RESOLV_CONF_FILE");
    return path;
}

int open(const char *path, int flags, ...)
{
    va_list rest;

    va_start(rest, flags);

    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;

    va_end(rest);
    return openat(AT_FDCWD, redirect(path), flags, mode);
}

int stat(const char *path, struct stat *status)
{
    return fstatat(AT_FDCWD, redirect(path), status, 0);
}

/* What stat() stands for in a program with 64-bit file offsets. */
int stat64(const char *path, struct stat64 *status)
{
    return fstatat64(AT_FDCWD, redirect(path), status, 0);
}
