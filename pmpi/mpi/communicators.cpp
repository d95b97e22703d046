#include "pmpi/mpi/communicators.hpp"

#include <otf2/OTF2_Events.h>

#include <map>
#include <numeric>
#include <unordered_map>

#include "pmpi/core/recorder.hpp"
#include "pmpi/mpi/collectives.hpp"
#include "pmpi/mpi/requests.hpp"
#include "pmpi/mpit/mpi_variables.hpp"

namespace pmpi {
namespace {

using otf2writer::Kind;
using otf2writer::no_id;
using otf2writer::Type;

using Groups = std::array<std::uint32_t, 2>;
/// By groups and tag; or by kind, for windows and files.
using Ordinals = std::map<std::pair<Groups, std::uint64_t>, std::uint64_t>;

struct Entry {
    Communicator communicator;
    Groups groups{};
    Ordinals children{};
    bool unused_duplicate = false;  // from MPI_Comm_idup, so it may not be ready
};

struct Registry {
    std::mutex mutex;
    std::unordered_map<std::uint64_t, Entry> entries;
    Ordinals orphans;
    MpiVariables* variables = nullptr;  // set with the first entry
    std::optional<MPI_Group> world;

    Entry* find(MPI_Comm handle) {
        const auto entry = entries.find(key_of(handle));
        return entry == entries.end() ? nullptr : &entry->second;
    }
};

Registry& registry = *new Registry;

/// Changes with the registry, which makes each thread's recent lookups stale.
std::atomic<std::uint32_t> generation = 1;

struct Recent {
    MPI_Comm handle{};
    std::uint32_t generation = 0;
    Communicator communicator;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local std::array<Recent, 4> recent{};

class OwnedGroup {
public:
    OwnedGroup(MPI_Comm communicator, bool remote) {
        (remote ? real.Comm_remote_group : real.Comm_group)(communicator, &group_);
    }
    ~OwnedGroup() { real.Group_free(&group_); }
    MPI_Group get() const { return group_; }

private:
    MPI_Group group_ = MPI_GROUP_NULL;
};

std::optional<std::vector<std::uint64_t>> world_ranks(MPI_Group group) {
    if (!registry.world) return std::nullopt;
    int size = 0;
    real.Group_size(group, &size);
    std::vector<int> ranks(size), translated(size);
    std::iota(ranks.begin(), ranks.end(), 0);
    if (size > 0) real.Group_translate_ranks(group, size, ranks.data(), *registry.world, translated.data());
    if (std::find(translated.begin(), translated.end(), MPI_UNDEFINED) != translated.end()) return std::nullopt;
    return std::vector<std::uint64_t>(translated.begin(), translated.end());
}

/// An entry without an id; nothing if a member is outside the world.
std::optional<Entry> describe(otf2writer::DefinitionLog& log, MPI_Comm handle) {
    int inter = 0;
    real.Comm_test_inter(handle, &inter);
    auto first = world_ranks(OwnedGroup(handle, false).get());
    auto second = inter != 0 ? world_ranks(OwnedGroup(handle, true).get()) : first;
    if (!first || !second) return std::nullopt;

    Entry entry{{no_id, 0, static_cast<int>(first->size()), static_cast<int>(second->size()), inter != 0}};
    real.Comm_rank(handle, &entry.communicator.rank);
    if (inter == 0) entry.communicator.sources = define_sources(log, handle, entry.communicator.rank);
    if (*second < *first) std::swap(first, second);  // both sides must name the groups in one order
    entry.groups = {log.intern({Kind::group, {}, *first}), inter != 0 ? log.intern({Kind::group, {}, *second}) : no_id};
    return entry;
}

/// The same for a duplicate, without asking MPI: Open MPI takes quadratic time to translate ranks.
std::optional<Entry> copy_of(MPI_Comm parent) {
    const std::lock_guard lock(registry.mutex);
    const Entry* entry = registry.find(parent);
    if (entry == nullptr) return std::nullopt;
    return Entry{entry->communicator, entry->groups};
}

/// Open MPI reads past the end of an intercommunicator's queues when its groups differ in size.
void offer_to_variables(MPI_Comm handle, const Communicator& communicator) noexcept {
    if (!communicator.inter) registry.variables->add_communicator(key_of(handle));
}

std::uint32_t define(Recorder& recorder, MPI_Comm handle, Entry entry, const Origin& origin,
                     std::string_view name = {}) {
    otf2writer::DefinitionLog& log = recorder.log();
    const std::lock_guard lock(registry.mutex);
    registry.variables = &MpiVariables::of(recorder);
    Entry* parent = registry.find(origin.parent);
    const std::uint64_t ordinal =
        (parent != nullptr ? parent->children : registry.orphans)[{entry.groups, origin.tag}]++;
    entry.communicator.id = log.add(
        {Kind::communicator,
         {log.string(name), entry.groups[0], entry.groups[1], parent != nullptr ? parent->communicator.id : no_id},
         {ordinal, origin.tag}});
    ++generation;
    if (!entry.unused_duplicate) offer_to_variables(handle, entry.communicator);
    return (registry.entries[key_of(handle)] = std::move(entry)).communicator.id;
}

/// By now another thread may have been given the handle, which is why the id must agree.
void forget(MPI_Comm handle, std::uint32_t id) noexcept {
    const std::lock_guard lock(registry.mutex);
    const Entry* entry = registry.find(handle);
    if (entry != nullptr && (id == no_id || entry->communicator.id == id)) registry.entries.erase(key_of(handle));
    ++generation;
}

/// Even a blocking call writes it as a nonblocking collective: Scalasca 2.5 aborts on these two operations in an
/// MpiCollectiveEnd.
Request handle_operation(OTF2_CollectiveOp operation, std::uint32_t communicator) {
    return {
        .kind = Request::collective, .operation = operation, .scope = communicator, .peer = OTF2_COLLECTIVE_ROOT_NONE};
}

[[gnu::cold, gnu::noinline]] const Communicator& look_up(MPI_Comm handle) noexcept {
    const std::lock_guard lock(registry.mutex);
    Entry* entry = registry.find(handle);
    if (entry != nullptr && std::exchange(entry->unused_duplicate, false))
        offer_to_variables(handle, entry->communicator);
    std::move_backward(recent.begin(), recent.end() - 1, recent.end());
    recent[0] = {handle, generation, entry != nullptr ? entry->communicator : Communicator()};
    return recent[0].communicator;
}

}  // namespace

void set_world_group(MPI_Group world) noexcept {
    free_world_group();
    registry.world = world;
}

void free_world_group() noexcept {
    if (registry.world) real.Group_free(&*registry.world);
    registry.world.reset();
}

void define_predefined_communicators(Recorder& recorder) noexcept {
    guarded([&] {
        otf2writer::DefinitionLog& log = recorder.log();
        Communicator world;
        real.Comm_rank(MPI_COMM_WORLD, &world.rank);
        real.Comm_size(MPI_COMM_WORLD, &world.size);
        world.peers = world.size;
        std::vector<std::uint64_t> all(world.size);
        std::iota(all.begin(), all.end(), 0);
        define(recorder, MPI_COMM_WORLD, {world, {log.intern({Kind::group, {}, all}), no_id}}, {.tag = tag_of("world")},
               "MPI_COMM_WORLD");
        const std::uint32_t self = log.intern({.kind = Kind::group, .text = "self"});
        define(recorder, MPI_COMM_SELF, {{no_id, 0, 1, 1, false}, {self, no_id}}, {}, "MPI_COMM_SELF");
    });
}

const Communicator& find_communicator(MPI_Comm handle) noexcept {
    const std::uint32_t current = generation.load(std::memory_order_relaxed);
    const Recent* entry = recent.data();
    while (__builtin_expect(entry->handle != handle, 0) || __builtin_expect(entry->generation != current, 0)) {
        if (++entry == recent.data() + recent.size()) return look_up(handle);
    }
    return entry->communicator;
}

std::optional<std::uint32_t> define_group(otf2writer::DefinitionLog& log, MPI_Group group) {
    const auto ranks = world_ranks(group);
    if (!ranks) return std::nullopt;
    return log.intern({Kind::group, {}, *ranks});
}

std::uint64_t next_ordinal(MPI_Comm handle, Kind kind) {
    const std::lock_guard lock(registry.mutex);
    Entry* entry = registry.find(handle);
    return entry == nullptr ? 0 : entry->children[{{no_id, no_id}, static_cast<std::uint64_t>(kind)}]++;
}

std::uint64_t tag_of(const char* text) {
    return text == nullptr ? 0 : otf2writer::checksum(text, std::strlen(text));
}

int create_communicator(Call& call, const Origin& origin, const MPI_Comm* created, Forward forward) {
    const Communicator parent = origin.whole_parent ? find_communicator(origin.parent) : Communicator();
    Request creation = handle_operation(OTF2_COLLECTIVE_OP_CREATE_HANDLE, parent.id);
    if (parent) {
        begin_request(call, creation);
        call.await(otf2writer::Awaited::collective, parent.id, no_id, no_id);
    }
    const int result = forward();
    std::uint32_t id = no_id;
    if (result == MPI_SUCCESS && *created != MPI_COMM_NULL) {
        guarded([&] {
            if (auto entry = origin.is_copy ? copy_of(origin.parent) : describe(call.recorder().log(), *created)) {
                id = define(call.recorder(), *created, std::move(*entry), origin);
                return;
            }
            forget(*created, no_id);
            call.recorder().warn("messages on communicators that reach other jobs (spawn, connect) are not recorded.");
        });
    }
    if (!parent && id == no_id) return result;
    if (!parent) {
        creation.scope = id;
        begin_request(call, creation);
    }
    if (id != no_id) call.at_end<Type::comm_create>(id);
    complete_request(call, creation, {});
    return result;
}

/// The new communicator may not be used until the request completes, but it has the parent's groups.
int start_duplicate(Call& call, MPI_Comm parent, const MPI_Comm* created, const MPI_Request* request, Forward forward) {
    const int result = forward();
    if (result != MPI_SUCCESS) return result;
    Request pending;
    guarded([&] {
        std::optional<Entry> copy = copy_of(parent);
        if (!copy) return forget(*created, no_id);
        copy->unused_duplicate = true;
        pending = handle_operation(OTF2_COLLECTIVE_OP_CREATE_HANDLE, copy->communicator.id);
        begin_request(call, pending);
        call.at_end<Type::comm_create>(define(call.recorder(), *created, *copy, {parent}));
    });
    remember_request(request, pending);
    return result;
}

int free_communicator(Call& call, const MPI_Comm* handle, Forward forward) {
    MPI_Comm freed = handle != nullptr ? *handle : MPI_COMM_NULL;
    const Communicator communicator = call.tracked() ? find_communicator(freed) : Communicator();
    // Also in an attribute's callback, or the next sample would read freed memory.
    if (registry.variables != nullptr) registry.variables->remove_communicator(key_of(freed));
    const int result = forward();
    if (result != MPI_SUCCESS || !communicator) return result;
    forget(freed, communicator.id);
    Request destruction = handle_operation(OTF2_COLLECTIVE_OP_DESTROY_HANDLE, communicator.id);
    begin_request(call, destruction);
    call.at_end<Type::comm_destroy>(communicator.id);
    complete_request(call, destruction, {});
    return result;
}

int disconnect(Call& call, const MPI_Comm* handle, Forward forward) {
    if (handle != nullptr && call.tracked()) wait_for_freed_receives(call, find_communicator(*handle).id);
    return free_communicator(call, handle, forward);
}

}  // namespace pmpi
