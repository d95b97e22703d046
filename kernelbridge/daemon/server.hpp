// Serves the clients of mpirecordd.
#pragma once

#include <sys/socket.h>

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernelbridge/daemon/access.hpp"
#include "kernelbridge/daemon/connection.hpp"
#include "kernelbridge/daemon/node_events.hpp"
#include "kernelbridge/daemon/options.hpp"
#include "kernelbridge/daemon/prober.hpp"
#include "kernelbridge/daemon/thread_sources.hpp"
#include "kernelbridge/protocol.hpp"

namespace kernelbridge::daemon {

/// One thread, which never waits for a client. Events are open only while there are clients.
class Server {
public:
    Server(const Options& options, const Tracepoints& tracepoints, const Prober& prober, int listener);

    /// Returns when one of `endings` is readable, or when a private daemon has no clients left.
    void run(const std::vector<int>& endings);

private:
    struct Client {
        Connection socket;
        ucred peer{};
        std::int64_t deadline = 0;  // for its request, or for taking its last notes; 0 in between
        bool has_asked = false;
        std::optional<OwnThread> thread;  // while it is watched
        Classes classes;
        std::deque<std::string> backlog;
        std::uint64_t dropped = 0;
        bool finishing = false;
        bool gone = false;
    };
    struct Events {
        explicit Events(const Tracepoints& tracepoints) : node(tracepoints), threads(tracepoints) {}
        NodeEvents node;
        ThreadSources threads;
        Attribution attribution;
    };

    void accept_client();
    void admit(const ucred& peer) const;
    void serve(Client& client);
    void watch(Client& client, const std::string& request);
    void lend(Client& client, const std::string& request) const;
    Classes open_classes(const Classes& wanted, pid_t thread, ThreadSources::Sources& sources,
                         std::vector<std::string>& warnings);
    void distribute();
    void end_watch(Client& client);
    std::string describe(const Observation& observation, uid_t reader);
    void drop_clients();
    static void post(Client& client, const protocol::Note& note);
    void send_backlog(Client& client) const;
    std::int64_t kernel_time() const { return now() - time_offset_; }

    const Options& options_;
    const Tracepoints& tracepoints_;
    const Prober& prober_;
    int listener_;
    std::int64_t time_offset_ = time_namespace_offset();
    std::int64_t next_review_ = 0;  // of all watched threads
    std::unique_ptr<Events> events_;
    std::list<Client> clients_;
    std::map<pid_t, Client*> watched_;
    std::map<pid_t, ProcessInfo> processes_;  // within one batch only, as ids are reused
    std::map<std::uint32_t, std::string> devices_;
};

}  // namespace kernelbridge::daemon
