#include "analyzer/apps/watch/terminal.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

namespace analyzer::watch {
namespace {

// Without wrapping, a line of wide characters cannot spill into the next.
constexpr std::string_view take_screen = "\033[?1049h\033[?25l\033[?7l";
constexpr std::string_view give_screen_back = "\033[m\033[?7h\033[?25h\033[?1049l";
constexpr std::array handled_signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGABRT, SIGSEGV, SIGTSTP, SIGCONT, SIGWINCH};

// For the handlers.
termios modes_before;
bool has_modes = false;
std::array<struct sigaction, handled_signals.size()> actions_before;

void put(std::string_view text) {
    while (!text.empty()) {
        const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
        if (written < 0 && errno != EINTR) return;
        text.remove_prefix(std::max<ssize_t>(written, 0));
    }
}

void take_over() {
    termios modes = modes_before;
    modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    // In the background, this stops the process until it is in the foreground again.
    if (has_modes) tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    put(take_screen);
}

void give_back() {
    if (tcgetpgrp(STDOUT_FILENO) != getpgrp()) return;  // it was given back when the process was suspended
    put(give_screen_back);
    if (has_modes) tcsetattr(STDIN_FILENO, TCSANOW, &modes_before);
}

void on_signal(int signal) {
    const int saved = errno;
    if (signal == SIGCONT) {
        take_over();
    } else if (signal != SIGWINCH) {
        give_back();
        if (signal == SIGINT) _exit(EXIT_SUCCESS);
        if (signal != SIGTSTP) std::signal(signal, SIG_DFL);
        std::raise(signal == SIGTSTP ? SIGSTOP : signal);
    }
    errno = saved;
}

std::string_view start_of(Line::Style style, bool has_colour) {
    switch (style) {
    case Line::Style::plain: return "";
    case Line::Style::heading: return "\033[7m";
    case Line::Style::warning: return has_colour ? "\033[33m" : "\033[1m";
    case Line::Style::alarm: return has_colour ? "\033[1;31m" : "\033[1m";
    default: return "\033[1m";
    }
}

std::optional<Key> key_of(std::string_view sequence) {
    constexpr std::array<std::pair<std::string_view, Key>, 10> known{{{"A", Key::up},
                                                                      {"B", Key::down},
                                                                      {"5~", Key::page_up},
                                                                      {"6~", Key::page_down},
                                                                      {"H", Key::home},
                                                                      {"1~", Key::home},
                                                                      {"7~", Key::home},
                                                                      {"F", Key::end},
                                                                      {"4~", Key::end},
                                                                      {"8~", Key::end}}};
    for (const auto& [text, key] : known) {
        if (text == sequence) return key;
    }
    return std::nullopt;
}

}  // namespace

std::vector<Key> take_keys(std::string& bytes) {
    std::vector<Key> keys;
    while (!bytes.empty() && bytes != "\033") {
        if (!bytes.starts_with("\033[") && !bytes.starts_with("\033O")) {
            keys.push_back(static_cast<Key>(static_cast<unsigned char>(bytes[0])));
            bytes.erase(0, 1);
            continue;
        }
        const std::size_t last = bytes.find_first_not_of("0123456789;", 2);
        if (last == std::string::npos) break;
        if (const std::optional<Key> key = key_of(std::string_view(bytes).substr(2, last - 1))) keys.push_back(*key);
        bytes.erase(0, last + 1);
    }
    return keys;
}

bool Terminal::is_available() {
    const char* kind = std::getenv("TERM");
    return kind != nullptr && std::string_view(kind) != "dumb" && *kind != '\0' &&
           tcgetpgrp(STDOUT_FILENO) == getpgrp();
}

Terminal::Terminal() : has_keys_(tcgetattr(STDIN_FILENO, &modes_before) == 0) {
    const char* no_colour = std::getenv("NO_COLOR");
    has_colour_ = no_colour == nullptr || *no_colour == '\0';
    has_modes = has_keys_;
    struct sigaction action {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART;
    sigfillset(&action.sa_mask);
    sigdelset(&action.sa_mask, SIGTTOU);
    for (std::size_t at = 0; at < handled_signals.size(); ++at)
        sigaction(handled_signals[at], &action, &actions_before[at]);
    take_over();
}

Terminal::~Terminal() {
    give_back();
    for (std::size_t at = 0; at < handled_signals.size(); ++at)
        sigaction(handled_signals[at], &actions_before[at], nullptr);
}

Terminal::Size Terminal::size() {
    winsize window{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    return window.ws_col > 0 && window.ws_row > 0 ? Size{window.ws_col, window.ws_row} : Size{80, 24};
}

void Terminal::show(const std::vector<Line>& lines) const {
    std::string text;
    for (std::size_t at = 0; at < lines.size(); ++at) {
        const Line& line = lines[at];
        text += fmt::format("\033[{}H\033[K{}{:<{}}\033[m", at + 1, start_of(line.style, has_colour_), line.text,
                            line.style == Line::Style::heading ? size().width : 0);
    }
    put(text);
}

std::vector<Key> Terminal::wait(std::chrono::steady_clock::time_point deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    pollfd input{has_keys_ ? STDIN_FILENO : -1, POLLIN, 0};
    if (poll(&input, 1, static_cast<int>(std::max<std::int64_t>(left.count(), 0))) <= 0) return {};
    std::array<char, 256> bytes{};
    const ssize_t count = read(STDIN_FILENO, bytes.data(), bytes.size());
    if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN)) has_keys_ = false;
    unread_.append(bytes.data(), std::max<ssize_t>(count, 0));
    return take_keys(unread_);
}

}  // namespace analyzer::watch
