#include "store/host.h"

#include <stdarg.h>
#include <stdio.h>

#define LOG_MESSAGE_SIZE 1280

void host_log(const struct store_host *host, enum log_level level, const char *format, ...)
{
    char message[LOG_MESSAGE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    host->log(host->context, level, message);
}
