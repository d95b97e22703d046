// What the administrator tells mpirecordd.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>

#include "kernelbridge/classes.hpp"

namespace kernelbridge::daemon {

struct Options {
    enum class Mode : std::uint8_t { foreground, detach, stop, private_daemon, help };

    Mode mode = Mode::foreground;
    std::string socket;
    std::optional<uid_t> user;
    std::string job;
    pid_t companion = 0;
    uid_t run_as = 65534;
    Classes allowed = {Class::wakeups, Class::irq, Class::syscalls, Class::block, Class::tcp};
    bool probes = true;
    bool probes_chosen = false;
    bool lend = false;
    bool show_names = false;
    std::size_t max_threads = 1024;
};

/// Reads the configuration file, and then the arguments. Throws std::invalid_argument for what it does not accept.
Options parse_options(std::span<const std::string> arguments);

std::string usage();

}  // namespace kernelbridge::daemon
