/* Variables that put a daemon under libfaketime, for its wall clock only. */
#ifndef SUPPORT_FAKETIME_H
#define SUPPORT_FAKETIME_H

/*
 * libfaketime allocates as it starts, and jemalloc reads the clock as it does, so the two deadlock
 * unless another malloc comes first. The dynamic linker expands $LIB to the library directory.
 */
#ifdef __SANITIZE_ADDRESS__
#define FAKETIME_PRELOAD "LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1"
#else
#define FAKETIME_PRELOAD "LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1 libc.so.6"
#endif

#define FAKETIME_VARIABLES                                                                         \
    FAKETIME_PRELOAD, "FAKETIME_DONT_FAKE_MONOTONIC=1", "ASAN_OPTIONS=verify_asan_link_order=0"

#endif
