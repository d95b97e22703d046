#include "kernelbridge/daemon/server.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <utility>

#include "support/text.hpp"

namespace kernelbridge::daemon {
namespace {

using protocol::Type;

constexpr std::int64_t millisecond = 1'000'000;
constexpr std::int64_t tick = 250 * millisecond;
constexpr std::int64_t patience = 5000 * millisecond;
constexpr std::int64_t review_interval = 1000 * millisecond;
constexpr std::int64_t linger = 400 * millisecond;
constexpr std::size_t longest_backlog = 64;  // messages, so 1 MiB
constexpr std::size_t longest_note = 256;

std::string device_name(std::uint32_t device) {
    constexpr unsigned minor_bits = 20;
    std::string number = std::to_string(device >> minor_bits) + ":" + std::to_string(device & ((1U << minor_bits) - 1));
    std::array<char, 1024> target{};
    if (readlink(("/sys/dev/block/" + number).c_str(), target.data(), target.size() - 1) <= 0) return number;
    return support::base_name(target.data());
}

}  // namespace

Server::Server(const Options& options, const Tracepoints& tracepoints, const Prober& prober, int listener)
    : options_(options), tracepoints_(tracepoints), prober_(prober), listener_(listener) {}

void Server::run(const std::vector<int>& endings) {
    const bool is_private = options_.mode == Options::Mode::private_daemon;
    for (std::int64_t last_busy = now();;) {
        std::vector<pollfd> waits;
        for (const Client& client : clients_) {
            waits.push_back(
                {client.socket.get(), static_cast<short>(client.backlog.empty() ? POLLIN : POLLIN | POLLOUT), 0});
        }
        for (const int ending : endings) waits.push_back({ending, POLLIN, 0});
        waits.push_back({listener_, POLLIN, 0});
        for (const int ring : events_ ? events_->node.descriptors() : std::vector<int>())
            waits.push_back({ring, POLLIN, 0});
        const bool asleep = clients_.empty() && !events_ && !is_private;
        poll(waits.data(), waits.size(), asleep ? -1 : static_cast<int>(tick / millisecond));

        distribute();
        auto wait = waits.begin();
        for (Client& client : clients_) {
            if (((wait++)->revents & ~POLLOUT) != 0) serve(client);
            send_backlog(client);
        }
        for (std::size_t count = 0; count < endings.size(); ++count) {
            if ((wait++)->revents != 0) return;
        }
        if (!clients_.empty()) last_busy = now();
        drop_clients();
        if (wait->revents != 0) accept_client();
        if (clients_.empty() && now() - last_busy > linger) {
            if (is_private) return;
            events_.reset();
        }
    }
}

void Server::accept_client() {
    Client client;
    client.socket = Connection(support::Descriptor(accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)));
    if (!client.socket) {
        poll(nullptr, 0, 10);  // out of descriptors, with the connection still waiting
        return;
    }
    try {
        socklen_t size = sizeof client.peer;
        if (getsockopt(client.socket.get(), SOL_SOCKET, SO_PEERCRED, &client.peer, &size) != 0) return;
        admit(client.peer);
    } catch (const Refusal& refusal) {
        protocol::send(client.socket.get(), Type::refused, refusal.what());
        return;
    }
    const int room = 1 << 20;
    setsockopt(client.socket.get(), SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    client.deadline = now() + patience;
    clients_.push_back(std::move(client));
}

void Server::admit(const ucred& peer) const {
    if (options_.user && peer.uid != *options_.user) throw Refusal("this daemon serves another user");
    if (peer.pid <= 0) throw Refusal("the caller is outside the daemon's PID namespace");
    const auto count = std::ranges::count_if(clients_, [&](const Client& other) { return other.peer.uid == peer.uid; });
    if (static_cast<std::size_t>(count) >= options_.max_threads) {
        throw Refusal("this user has reached the limit of " + std::to_string(options_.max_threads) +
                      " threads; the administrator can raise max-threads");
    }
    if (!options_.job.empty() && !is_in_job(peer.pid, options_.job))
        throw Refusal("the caller is not in the job that this daemon serves");
}

void Server::serve(Client& client) {
    const Connection::Next next = client.socket.peek();
    if (next == Connection::Next::nothing_yet) return;
    try {
        if (next == Connection::Next::with_descriptors) throw Refusal("the request has descriptors that it should not");
        const std::optional<protocol::Message> message = protocol::receive(client.socket.get(), false);
        if (!message) {
            client.gone = true;
            return;
        }
        if (message->version != protocol::version) {
            throw Refusal("it speaks version " + std::to_string(protocol::version) +
                          " of the protocol; use the mpirecord that was installed with it");
        }
        if (message->type == Type::watch && !client.has_asked) return watch(client, message->body);
        if (message->type == Type::lend && !client.has_asked) return lend(client, message->body);
        if (message->type == Type::probes && !client.has_asked) {
            client.gone = true;
            return prober_.take_over(client.socket.get());
        }
        if (message->type != Type::finish || !client.has_asked || client.finishing)
            throw Refusal(protocol::out_of_turn);
        client.finishing = true;
        client.deadline = now() + patience;
    } catch (const Refusal& refusal) {
        protocol::send(client.socket.get(), Type::refused, refusal.what());
        client.gone = true;
    }
}

void Server::watch(Client& client, const std::string& request) {
    pid_t id = 0;
    const auto [rest, error] = std::from_chars(request.data(), request.data() + request.size(), id);
    if (error != std::errc() || id <= 0 || *rest != ' ') throw Refusal("the request is malformed");
    std::vector<std::string> warnings;
    const Classes wanted = Classes::parse(rest, warnings).privileged();
    if (!warnings.empty()) throw Refusal(warnings.front().substr(0, longest_note));
    OwnThread thread(client.peer, id);
    if (const auto earlier = watched_.find(thread.id()); earlier != watched_.end()) {
        if (earlier->second->thread->state() == OwnThread::State::unchanged)
            throw Refusal("the thread is being watched already");
        end_watch(*earlier->second);
    }

    const Classes forbidden = wanted.without(options_.allowed);
    if (!forbidden.empty()) {
        warnings.push_back("no kernel events for " + forbidden.text() +
                           ": mpirecordd does not allow them; the administrator can add them to its 'allow' setting");
    }
    ThreadSources::Sources sources;
    const Classes granted = open_classes(wanted.without(forbidden), thread.id(), sources, warnings);
    // The events were opened by number, which another thread may have had by then.
    thread.verify();

    watched_[thread.id()] = &client;
    events_->attribution.watch(thread.id(), granted.has(Class::wakeups), granted.has(Class::block));
    client.has_asked = true;
    client.thread = std::move(thread);
    client.classes = granted;
    client.deadline = 0;
    events_->node.follow(events_->attribution.global_ids());

    const int socket = client.socket.get();
    bool sent = true;
    for (const auto& [source, event] : sources) {
        sent = sent && protocol::send(socket, Type::source, {reinterpret_cast<const char*>(&source), sizeof source},
                                      event.get());
    }
    for (const std::string& warning : warnings) sent = sent && protocol::send(socket, Type::warning, warning);
    client.gone = !sent || !protocol::send(socket, Type::granted, granted.text());
}

/// Gives nothing that a perf_event_paranoid of 2 would not allow the client.
void Server::lend(Client& client, const std::string& request) const {
    if (!options_.lend) throw Refusal("it lends no events; the administrator can set 'lend'");
    const auto loan = load<protocol::Loan>(std::as_bytes(std::span(request)), 0);
    constexpr std::array<std::uint64_t, 5> lent{PERF_COUNT_SW_DUMMY, PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_PAGE_FAULTS,
                                                PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_PAGE_FAULTS_MAJ};
    constexpr std::uint64_t harmless = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IP |
                                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    if (request.size() != sizeof loan || !std::in_range<pid_t>(loan.thread) || loan.thread == 0)
        throw Refusal("the request is malformed");
    if (std::ranges::count(lent, loan.config) == 0 || (loan.sample_type & ~harmless) != 0)
        throw Refusal("it does not lend that event");
    perf_event_attr attributes = event_attributes(PERF_TYPE_SOFTWARE, loan.config);
    attributes.sample_period = loan.sample_period;
    attributes.sample_type = loan.sample_type;
    attributes.sample_regs_user = loan.sample_regs_user;
    attributes.sample_stack_user = static_cast<std::uint32_t>(loan.sample_stack_user);
    attributes.context_switch = loan.context_switch != 0;
    attributes.watermark = loan.watermark != 0;
    attributes.wakeup_events = static_cast<std::uint32_t>(loan.wakeup);

    const OwnThread thread(client.peer, static_cast<pid_t>(loan.thread));
    const support::Descriptor event = open_event(attributes, thread.id(), -1);
    if (!event) throw Refusal(explain_failure(errno));
    thread.verify();
    protocol::send(client.socket.get(), Type::source, {}, event.get());
    client.gone = true;
}

Classes Server::open_classes(const Classes& wanted, pid_t thread, ThreadSources::Sources& sources,
                             std::vector<std::string>& warnings) {
    if (!events_) events_ = std::make_unique<Events>(tracepoints_);
    std::map<std::string, Classes> failures;  // by reason
    Classes system_calls;                     // two classes share these events
    std::vector<Classes> groups;
    for (const ClassInfo& info : all_classes) {
        if (!wanted.has(info.id)) continue;
        if (const std::string reason = events_->node.open(info.id); !reason.empty()) {
            failures[reason].add(info.id);
        } else {
            (info.id == Class::syscalls || info.id == Class::tcp ? system_calls : groups.emplace_back()).add(info.id);
        }
    }
    groups.push_back(system_calls);
    for (const std::string& name : wanted.tracepoints()) groups.emplace_back().add_tracepoint(name);

    Classes granted;
    for (const Classes& group : groups) {
        const std::string reason = events_->threads.open(group, thread, sources);
        (reason.empty() ? granted : failures[reason]).add(group);
    }
    for (const auto& [reason, classes] : failures)
        warnings.push_back("no kernel events for " + classes.text() + ": " + reason);
    return granted;
}

void Server::distribute() {
    if (!events_) return;
    const NodeEvents::Batch batch = events_->node.read(kernel_time());
    if (batch.lost != 0) events_->attribution.reset();
    std::vector<Observation> observations;
    for (const NodeEvent& event : batch.events) events_->attribution.add(event, observations);
    if (batch.lost != 0) events_->attribution.reset();

    std::map<pid_t, std::vector<const Observation*>> by_thread;
    for (const Observation& observation : observations) by_thread[observation.thread].push_back(&observation);
    const bool review_all = batch.lost != 0 || now() >= next_review_;
    if (review_all) next_review_ = now() + review_interval;

    processes_.clear();
    std::map<pid_t, std::set<std::string>> streams;
    for (Client& client : clients_) {
        if (!client.thread) continue;
        const pid_t id = client.thread->id();
        const bool has_ended = !events_->attribution.watches(id);
        const bool wants_retransmits = !has_ended && !batch.retransmits.empty() && client.classes.has(Class::tcp);
        if (client.classes.has(Class::wakeups) || client.classes.has(Class::block)) client.dropped += batch.lost;
        if (!review_all && !has_ended && !wants_retransmits && !by_thread.contains(id)) continue;

        // The thread is looked at after its events were read, so what is found holds for all of them.
        const OwnThread::State state = client.thread->state();
        const bool is_clients = state == OwnThread::State::unchanged ||
                                (batch.lost == 0 && (has_ended || state == OwnThread::State::ended));
        for (const Observation* observation : by_thread[id]) {
            if (!is_clients) break;
            post(client, {observation->kind, observation->end, time_between(observation->begin, observation->end),
                          observation->value, describe(*observation, client.peer.uid)});
        }
        if (has_ended || state != OwnThread::State::unchanged) {
            // The thread goes on, and its trace must show that notes are missing.
            if (!has_ended && state == OwnThread::State::changed_credentials) ++client.dropped;
            end_watch(client);
        } else if (wants_retransmits) {
            const auto [own, is_new] = streams.try_emplace(client.peer.pid);
            if (is_new) own->second = tcp_streams_of(client.peer);
            for (const auto& [time, stream] : batch.retransmits) {
                if (own->second.contains(stream)) post(client, {Kind::retransmit, time, 0, 0, stream});
            }
        }
    }
    events_->node.follow(events_->attribution.global_ids());
}

/// The client stays connected, and can still collect its notes and finish.
void Server::end_watch(Client& client) {
    if (!client.thread) return;
    watched_.erase(client.thread->id());
    events_->attribution.forget(client.thread->id());
    client.thread.reset();
}

std::string Server::describe(const Observation& observation, uid_t reader) {
    if (observation.kind == Kind::block_io) {
        std::string& name = devices_[observation.device];
        if (name.empty()) name = device_name(observation.device);
        return name + " " + observation.text;
    }
    const Task& task = observation.other;
    if (task.global == GlobalId::idle) return "interrupt";
    const auto [entry, is_new] = processes_.try_emplace(task.process);
    if (is_new) entry->second = look_up(task.process);
    const ProcessInfo& other_process = entry->second;
    if (!options_.show_names && !other_process.is_kernel_thread) {
        if (!other_process.found) return "an unknown process";
        if (other_process.owner != reader) return "another user's process";
    }
    const std::string& name = other_process.found ? other_process.name : observation.text;
    const int id = task.process != 0 ? task.process : static_cast<int>(task.global);
    return (name.empty() ? "unknown" : name) + " (pid " + std::to_string(id) + ")";
}

void Server::post(Client& client, const protocol::Note& note) {
    if (client.backlog.empty() || client.backlog.back().size() + longest_note > protocol::longest_body) {
        if (client.backlog.size() == longest_backlog) {
            ++client.dropped;
            return;
        }
        client.backlog.emplace_back();
    }
    protocol::append(note, client.backlog.back());
}

void Server::send_backlog(Client& client) const {
    if (client.gone) return;
    if (client.dropped != 0 && client.backlog.size() < longest_backlog) {
        post(client, {Kind::lost, kernel_time(), 0, std::exchange(client.dropped, 0)});
    }
    for (; !client.backlog.empty(); client.backlog.pop_front()) {
        if (protocol::send(client.socket.get(), Type::notes, client.backlog.front())) continue;
        client.gone = errno != EAGAIN;
        return;
    }
    if (client.finishing && client.dropped == 0) client.gone = protocol::send(client.socket.get(), Type::finish, {});
}

void Server::drop_clients() {
    clients_.remove_if([&, time = now()](Client& client) {
        if (!client.gone && (client.deadline == 0 || time < client.deadline)) return false;
        end_watch(client);
        return true;
    });
}

}  // namespace kernelbridge::daemon
