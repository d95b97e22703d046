#include "pmpi/openmp/member.hpp"

#include <otf2/OTF2_GeneralDefinitions.h>
#include <unistd.h>

#include <algorithm>

#include "pmpi/core/recorder.hpp"

namespace pmpi::openmp {

using otf2writer::no_id;
using otf2writer::Type;

Member::Level* Member::level() {
    return levels_.empty() || levels_.back().team == no_id || !levels_.back().begun ? nullptr : &levels_.back();
}

bool Member::recording() {
    return levels_.empty() ? mode.load(std::memory_order_relaxed) == Mode::recording : level() != nullptr;
}

Constructs::Entry& Member::site(Construct construct, const void* address) {
    return constructs_.at(construct, address, levels_.empty() ? nullptr : levels_.back().address);
}

std::uint32_t Member::enter(std::uint32_t region) {
    static std::atomic<bool> warned;
    drop_request();
    if (region == no_id) return no_id;
    if (!thread_.enter_region({region, false, true})) {
        thread_.recorder().warn_once(
            warned, "OpenMP constructs nested more than 200 deep count as part of the one at that depth.");
    }
    return region;
}

void Member::leave(std::uint32_t& region) {
    drop_request();
    thread_.leave_region(std::exchange(region, no_id));
}

std::uint32_t Member::team_id(unsigned threads) {
    std::uint32_t& id = team_ids_.try_emplace({levels_.size(), threads}, no_id).first->second;
    if (id != no_id) return id;
    guarded([&] {
        // Equal definitions of two ranks are one, and before MPI_Init there is no rank to tell them apart.
        const std::string host = host_name();
        const std::uint64_t master = static_cast<std::uint64_t>(getpid()) << 32 | gettid();
        otf2writer::DefinitionLog& log = thread_.recorder().log();
        const std::uint32_t alone = log.intern({.kind = otf2writer::Kind::group, .text = "self"});
        id = log.add({otf2writer::Kind::communicator,
                      {log.string("Thread team"), alone, no_id, no_id},
                      {otf2writer::checksum(host.data(), host.size()), master, read_clock(), levels_.size(), threads}});
    });
    return id;
}

Team* Member::fork(unsigned threads, const void* address, bool wanted) {
    drop_request();
    Level added{.is_master = true};
    Team* team = nullptr;
    if (wanted && mode.load(std::memory_order_relaxed) == Mode::recording) {
        constexpr unsigned most_threads = 1 << 16;
        teams_.resize(std::max(teams_.size(), levels_.size() + 1));
        team = &teams_[levels_.size()];
        team->id = added.team = team_id(threads);
        team->region = added.parallel = site(Construct::parallel, address).region;
        team->address = added.address = address;
        team->workers.assign(std::min(threads, most_threads), nullptr);
    }
    levels_.push_back(added);
    if (added.team == no_id) return nullptr;
    thread_.append<Type::thread_fork>(read_ticks(), OTF2_PARADIGM_OPENMP, threads);
    return team;
}

void Member::join() {
    if (levels_.empty() || !levels_.back().is_master) return;
    end_team();
    if (levels_.back().team != no_id) thread_.append<Type::thread_join>(read_ticks(), OTF2_PARADIGM_OPENMP);
    levels_.pop_back();
}

void Member::begin_team(Team* team, unsigned position) {
    if (position > 0) {
        catch_up();
        Level& added = levels_.emplace_back();
        if (team == nullptr || position >= team->workers.size()) return;
        added = {team->id, team->region, team->address};
        team->workers[position] = &feed_;
    }
    if (levels_.empty() || levels_.back().team == no_id || levels_.back().begun) return;
    Level& current = levels_.back();
    current.begun = true;
    if (joined_.insert({current.team, position}).second) guarded([&] { feed_.join_team(current.team, position); });
    thread_.append<Type::team_begin>(read_ticks(), current.team);
    enter(current.parallel);
}

void Member::end_team() {
    Level* current = level();
    if (current == nullptr || (!current->is_master && current->barrier != no_id)) return;
    if (current->is_master) {
        const Ticks now = read_ticks();
        for (WorkerFeed* worker : teams_[levels_.size() - 1].workers) {
            if (worker != nullptr) worker->set_task_end(now);
        }
    }
    leave(current->parallel);
    thread_.append<Type::team_end>(read_ticks(), current->team);
    current->begun = false;
}

void Member::catch_up() {
    if (const Level* last = level(); last != nullptr && !last->is_master) {
        const Ticks ended = feed_.task_end();
        thread_.append<Type::implicit_task_end>(ended != 0 ? ended : read_ticks(), last->barrier, last->parallel,
                                                last->team);
        thread_.regions().pop(
            last->parallel, [] {}, [&](std::uint32_t again) { thread_.enter(again, no_id, Pace::ordinary); });
    }
    feed_.set_task_end(0);
    levels_.clear();
}

void Member::begin_work(Construct construct, const void* address) {
    Level* current = level();
    if (current == nullptr) return;
    // Code from GCC does not tell where a single construct ends, so that lasts until the next construct of the team.
    leave(current->work);
    current->work = enter(site(construct, address).region);
}

void Member::end_work() {
    if (Level* current = level()) leave(current->work);
}

void Member::begin_barrier(Construct construct, const void* address) {
    Level* current = level();
    if (current == nullptr || current->barrier != no_id) return;
    leave(current->work);
    current->barrier = enter(site(construct, address).region);
    if (!current->is_master) feed_.enter_barrier(current->barrier, current->parallel, current->team);
}

void Member::end_barrier(bool last) {
    Level* current = level();
    if (current != nullptr && (current->is_master || (!last && feed_.task_end() == 0))) leave(current->barrier);
}

std::uint32_t Member::task_region(const void* address) {
    return level() != nullptr ? site(Construct::task, address).region : no_id;
}

void Member::switch_task(const void* from, bool finished, const void* to, std::uint32_t region) {
    const bool is_running = !tasks_.empty() && tasks_.back().task == from;
    // An untied task may give way to the one that it interrupted, and go on later on any thread.
    if (is_running && (finished || tasks_.back().interrupted == to)) {
        leave(tasks_.back().region);
        tasks_.pop_back();
    } else if (!finished && region != no_id && level() != nullptr) {
        tasks_.push_back({to, from, enter(region)});
    }
}

void Member::begin_task_wait(Construct construct, const void* address) {
    task_waits_.push_back(level() != nullptr ? enter(site(construct, address).region) : no_id);
}

void Member::end_task_wait() {
    if (task_waits_.empty()) return;
    leave(task_waits_.back());
    task_waits_.pop_back();
}

/// Older runtimes report omp_test_lock as omp_set_lock, and say nothing when it fails. That shows at the thread's next
/// construct. From then on, a request at that place gets its region only if it succeeds.
void Member::drop_request() {
    if (!request_) return;
    Request failed = *std::exchange(request_, std::nullopt);
    failed.site->may_fail = true;
    leave(failed.entered);
}

void Member::ask_for_lock(Construct construct, std::uint64_t wait_id, const void* address) {
    drop_request();
    if (!recording()) return;
    Constructs::Entry& entry = site(construct, address);
    if (entry.region == no_id) return;
    const bool waits = construct != Construct::test_lock && !entry.may_fail;
    request_ = {construct, wait_id, address, &entry, waits ? enter(entry.region) : no_id};
}

void Member::take_lock(bool again) {
    static std::atomic<bool> warned;
    if (!request_) return;
    Request request = *std::exchange(request_, std::nullopt);
    const bool has_block = request.construct == Construct::critical || request.construct == Construct::ordered;
    if (request.entered == no_id)
        request.entered = enter(has_block ? request.site->region : site(Construct::test_lock, request.address).region);
    if (again) return leave(request.entered);

    HeldLock held{request.wait_id, count_holding(request.wait_id), no_id, no_id};
    if (held.holding) {
        thread_.append<Type::acquire_lock>(read_ticks(), OTF2_PARADIGM_OPENMP, held.holding->lock, held.holding->order);
    } else {
        thread_.recorder().warn_once(
            warned, "a rank has over 50,000 OpenMP locks. Waiting for the later ones is not told from work.");
    }
    if (has_block) {
        held.outer = request.entered;
        const bool critical = request.construct == Construct::critical;
        held.block =
            enter(site(critical ? Construct::critical_block : Construct::ordered_block, request.address).region);
    } else {
        leave(request.entered);
    }
    held_.push_back(held);
}

void Member::release_lock(std::uint64_t wait_id, const void* address) {
    const auto found =
        std::find_if(held_.rbegin(), held_.rend(), [&](const HeldLock& held) { return held.wait_id == wait_id; });
    if (found == held_.rend()) return;
    HeldLock held = *found;
    held_.erase(std::next(found).base());
    leave(held.block);
    if (held.outer == no_id) held.outer = enter(site(Construct::unset_lock, address).region);
    if (held.holding)
        thread_.append<Type::release_lock>(read_ticks(), OTF2_PARADIGM_OPENMP, held.holding->lock, held.holding->order);
    leave(held.outer);
}

}  // namespace pmpi::openmp
