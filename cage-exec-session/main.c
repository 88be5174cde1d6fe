/* cage-exec-session becomes the command, leading a session of its own. */
#include "launch/launch.h"

int main(int argc, char **argv)
{
    (void)argc;
    return launch_main(CAGE_EXEC_SESSION, argv);
}
