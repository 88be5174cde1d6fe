/* cage-run stays as the command's parent, to time it, give it a terminal and report on it. */
#include "launch/launch.h"

int main(int argc, char **argv)
{
    (void)argc;
    return launch_main(CAGE_RUN, argv);
}
