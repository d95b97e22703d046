#include "probes/helper.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstring>
#include <system_error>

#include "support/orphan.hpp"

namespace probes {
namespace {

using support::Descriptor;

/// Empty, with errno set, on failure.
Descriptor start(std::vector<std::string> arguments) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return {};
    Descriptor ours(ends[0]);
    const int error = support::spawn_orphan(std::move(arguments), Descriptor(ends[1]).get(), helper_connection);
    if (error != 0) ours = {};
    errno = error;
    return ours;
}

void send_descriptors(int socket, const std::vector<int>& descriptors) {
    const std::size_t size = descriptors.size() * sizeof(int);
    std::vector<cmsghdr> control(CMSG_SPACE(size) / sizeof(cmsghdr) + 1);
    char byte = 0;
    iovec data{&byte, 1};
    msghdr message{};
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = CMSG_SPACE(size);
    control[0].cmsg_len = CMSG_LEN(size);
    control[0].cmsg_level = SOL_SOCKET;
    control[0].cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(control.data()), descriptors.data(), size);
    sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

std::string Helper::absence() const {
    if (access(program_.c_str(), X_OK) == 0) return {};
    return "this mpianalyze was built without probes, which need x86-64 and libzydis-dev";
}

Resolution Helper::plan(const Spec& spec, const std::vector<std::string>& files) const {
    return run({program_, std::string(name_of(spec.action)), spec.pattern}, files);
}

Resolution Helper::list(const std::string& pattern, const std::vector<std::string>& files) const {
    return run({program_, "list", pattern}, files);
}

Resolution Helper::run(std::vector<std::string> arguments, const std::vector<std::string>& files) const {
    constexpr std::chrono::seconds patience(120);
    if (std::string reason = absence(); !reason.empty()) return {{}, {}, std::move(reason)};
    arguments.insert(arguments.end(), files.begin(), files.end());
    const Descriptor connection = start(std::move(arguments));
    if (!connection) return {{}, {}, "cannot start " + program_ + ": " + std::generic_category().message(errno)};

    std::string text;
    std::vector<char> block(16384);
    for (const auto deadline = std::chrono::steady_clock::now() + patience; !cancelled_;) {
        if (std::chrono::steady_clock::now() > deadline) return {{}, {}, "reading the symbols took over two minutes"};
        pollfd readable{connection.get(), POLLIN, 0};
        if (poll(&readable, 1, 20) <= 0) continue;
        const ssize_t size = read(connection.get(), block.data(), block.size());
        if (size < 0 && errno == EINTR) continue;
        if (size <= 0) return Resolution::parse(text);
        text.append(block.data(), static_cast<std::size_t>(size));
    }
    return {{}, {}, "the job is ending"};
}

void Helper::close_elsewhere(std::vector<Descriptor> events) const {
    constexpr std::size_t most_per_message = 250;
    if (events.empty()) return;
    // The helper never reads the descriptors, and exits when we hang up. Its exit then drops the last references.
    const Descriptor connection = start({program_, "close"});
    std::vector<int> batch;
    for (const Descriptor& event : events) {
        batch.push_back(event.get());
        if (batch.size() == most_per_message || &event == &events.back()) {
            send_descriptors(connection.get(), std::exchange(batch, {}));
        }
    }
    events.clear();
}

}  // namespace probes
