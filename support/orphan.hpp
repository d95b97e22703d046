#pragma once

#include <string>
#include <vector>

namespace support {

/// Starts a program that is not this process's child, so that the application gets no SIGCHLD and its wait() sees
/// nothing new. It finds `descriptor` under `number`, and of our environment only LD_LIBRARY_PATH. Returns an errno.
int spawn_orphan(std::vector<std::string> arguments, int descriptor, int number);

/// Whether an orphan would become this process's child again, so that the program's wait() would see it.
bool adopts_orphans();

/// For the orphan: gives up the descriptors above `kept`, and the process group, directory, signal mask, CPUs and
/// limit of open files that it has inherited.
void leave_parent(int kept);

}  // namespace support
