#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "analyzer/apps/watch/screen.hpp"

namespace analyzer::watch {

/// Has the terminal's second screen and its keys for as long as it lives. There can be one at a time.
///
/// Signals that end or suspend the process give the terminal back in their handlers, so they do so even while a read
/// from a file server hangs.
class Terminal {
public:
    /// Whether standard output is a terminal that can move its cursor, with this process in its foreground.
    static bool is_available();

    Terminal();
    Terminal(const Terminal&) = delete;
    Terminal& operator=(const Terminal&) = delete;
    ~Terminal();

    struct Size {
        std::size_t width;
        std::size_t height;
    };
    static Size size();

    void show(const std::vector<Line>& lines) const;

    /// Returns at the deadline, or earlier with the keys that were pressed, or with none if the screen needs drawing.
    std::vector<Key> wait(std::chrono::steady_clock::time_point deadline);

private:
    bool has_keys_;
    bool has_colour_;
    std::string unread_;  // the start of an escape sequence
};

/// Takes whole keys off the front of `bytes`.
std::vector<Key> take_keys(std::string& bytes);

}  // namespace analyzer::watch
