#include "terminal.h"

#include <strings.h>
#include <termios.h>
#include <unistd.h>

static void release(void *terminal)
{
    (void)fclose(terminal);
}

FILE *terminal_open(struct ctx *cx)
{
    FILE *terminal = fopen("/dev/tty", "r+e");
    if (terminal)
        return own(cx, terminal, release);
    set_error(cx, "no-terminal", "there is no terminal to ask on; in a script, add --yes");
    return NULL;
}

bool terminal_confirm(FILE *terminal, const char *question)
{
    tcflush(fileno(terminal), TCIFLUSH); /* what was typed before the question is no answer to it */
    fprintf(terminal, "%s [y/N] ", question);
    if (fflush(terminal) != 0 || ferror(terminal))
        return false;
    char line[256] = "";
    if (read(fileno(terminal), line, sizeof line - 1) <= 0)
        return false;
    return !strcasecmp(line, "y\n") || !strcasecmp(line, "yes\n");
}
