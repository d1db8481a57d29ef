#include "cli/screen.h"

#include <errno.h>
#include <picket.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/buffer.h"
#include "cli/events.h"

/* The alternate screen, without a cursor or wrapped lines; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[K"

static struct termios original;
static bool has_keyboard;

static void show(struct text text)
{
    while (text.size > 0) {
        ssize_t written = write(STDOUT_FILENO, text.data, text.size);

        if (written < 0 && errno != EINTR)
            return;
        if (written > 0)
            text = (struct text){text.data + written, text.size - (size_t)written};
    }
}

static void enter(void)
{
    struct termios keys = original;

    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    show(TEXT(ENTER));
}

static void leave(void)
{
    show(TEXT(LEAVE));
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &original);
}

/* A handler, so that Ctrl-C works even while a request hangs. */
static void on_signal(int number)
{
    int saved_errno = errno;

    if (number == SIGWINCH) /* it only has to interrupt the wait */
        return;
    leave();
    raise_default(number);
    sigaction(number, &(struct sigaction){.sa_handler = on_signal}, NULL);
    enter();
    errno = saved_errno;
}

bool screen_is_available(void)
{
    const char *kind = getenv("TERM");

    return isatty(STDOUT_FILENO) && kind != NULL && strcmp(kind, "dumb") != 0;
}

void screen_open(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};

    has_keyboard = tcgetattr(STDIN_FILENO, &original) == 0;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    (void)atexit(leave);
    enter();
}

struct screen_size screen_measure(void)
{
    struct winsize size = {0};

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct screen_size){size.ws_row > 0 ? size.ws_row : 24U,
                                size.ws_col > 0 ? size.ws_col : 80U};
}

void screen_draw(struct text lines)
{
    struct buffer out = {0};
    size_t rows = screen_measure().rows;

    /* Clearing after a full line would take its last character with it. */
    buffer_add(&out, TEXT(HOME));
    for (size_t row = 0; row < rows; row++) {
        buffer_add(&out, row > 0 ? TEXT("\n" CLEAR_LINE) : TEXT(CLEAR_LINE));
        buffer_add(&out, text_cut(&lines, '\n'));
    }
    show(buffer_text(&out));
    buffer_free(&out);
}

bool screen_wait(mono_time until)
{
    struct pollfd keyboard = {.fd = has_keyboard ? STDIN_FILENO : -1, .events = POLLIN};
    duration left = time_min(time_max(until - picket_now(), 0), HOUR);
    char key;

    if (poll(&keyboard, 1, (int)((left + MILLISECOND - 1) / MILLISECOND)) <= 0)
        return true;
    return read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q';
}
