#include "pmpi/courier/courier.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>

#include "otf2writer/gathering.hpp"
#include "probes/requests.hpp"

namespace pmpi {
namespace {

using namespace std::chrono_literals;
using otf2writer::Station;
using Instant = std::chrono::steady_clock::time_point;

/// How soon it notices that the last member has gone.
constexpr std::chrono::milliseconds glance_interval = 50ms;
/// With the housekeeper's quarter of a second, the mirror is less than a second behind.
constexpr std::chrono::milliseconds copy_interval = 500ms;
/// Only this often does it ask the file system's metadata server for anything.
constexpr std::chrono::milliseconds look_interval = 5s;

/// One node's making this file among its journals tells all others to go on as a summary.
constexpr const char* limit_flag = "/limit";

void raise_flag(const std::string& folder) {
    const support::Descriptor flag(
        open((folder + limit_flag).c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
}

bool has_flag(const std::string& folder) {
    return access((folder + limit_flag).c_str(), F_OK) == 0;
}

class Courier {
public:
    Courier(const Station& station, const otf2writer::NodeFiles& files)
        : station_(station), journals_(files.folder), mirror_(station, files), probes_(files.folder, station.path) {}

    void do_what_is_due() {
        const Instant now = std::chrono::steady_clock::now();
        probes_.pass_answers();
        if (now < next_copy_) return;
        // The first copies come sooner, for a job that is killed as it starts.
        pause_ = std::min(2 * pause_, copy_interval);
        next_copy_ = now + pause_;
        const bool looks = now >= next_look_;
        if (looks) next_look_ = now + look_interval;
        probes_.pass_requests(looks);
        if (!limit_passed_ && (has_flag(station_.path) || (looks && has_flag(journals_)))) {
            raise_flag(station_.path);
            raise_flag(journals_);
            limit_passed_ = true;
        }
        try {
            mirror_.copy(false);
        } catch (const std::runtime_error&) {
            // The ranks tell of a disk that is full, and the next copy is a whole one.
        }
    }

private:
    Station station_;
    std::string journals_;
    otf2writer::MirrorWriter mirror_;
    probes::Relay probes_;
    std::chrono::milliseconds pause_ = glance_interval / 2;
    Instant next_copy_{};
    Instant next_look_ = std::chrono::steady_clock::now() + look_interval;
    bool limit_passed_ = false;
};

}  // namespace

void remove_station_and_mirror(const Station& station, const otf2writer::NodeFiles& files) {
    unlink(files.mirror(1).c_str());
    unlink(files.mirror(0).c_str());
    unlink(files.blocks().c_str());
    rmdir(files.folder.c_str());  // succeeds for the last node
    station.remove();
}

void run_courier(const Station& station, int connection, bool outlives) {
    const std::optional<Station::Sign> sign = station.sign();
    if (!sign) return;
    const otf2writer::NodeFiles files{otf2writer::Directory{sign->output}.journals(), sign->node};
    const support::Descriptor role = outlives ? station.take(Station::Role::courier) : support::Descriptor();
    std::optional<Courier> courier;
    try {
        courier.emplace(station, files);
    } catch (const std::system_error&) {
        // The output is gone already, and the station must still be removed.
    }
    for (pollfd news{connection, POLLIN, 0};;) {
        char byte = 0;
        if (poll(&news, 1, glance_interval.count()) > 0) {
            if (recv(connection, &byte, 1, MSG_DONTWAIT) == 1) break;
            if (!outlives) return;
            news.fd = -1;
        }
        if (outlives && !Station::has(Station::Role::member, role)) {
            const Station::Gate gate(station);
            if (!gate) return;
            if (!Station::has(Station::Role::member, role)) return close_station(station, files);
        }
        if (courier) courier->do_what_is_due();
    }
    courier.reset();  // NFS keeps an open file under another name
    remove_station_and_mirror(station, files);
}

}  // namespace pmpi
