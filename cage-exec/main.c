/* cage-exec becomes the command, in the caller's session and process group. */
#include "launch/launch.h"

int main(int argc, char **argv)
{
    (void)argc;
    return launch_main(CAGE_EXEC, argv);
}
