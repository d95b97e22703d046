// The creation, the end and the join of threads.
#include <cstdlib>

#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread_birth.hpp"
#include "pmpi/probing/probes.hpp"
#include "pmpi/waits/handovers.hpp"

namespace pmpi::waits {
namespace {

/// A location takes some hundreds of microseconds to prepare, so a thread that lives for less than this gets none,
/// unless it waits or is waited for.
constexpr std::uint64_t shortest_life = 2'000'000;

/// Threads are taken to be like the last that ended. If that was worth a location, the next gets one at its start, and
/// so has samples from then on. Any other is left to the housekeeper.
enum class LastLife : std::uint8_t { unknown, brief, lasting };
std::atomic<LastLife> last_life;
std::atomic<std::uint64_t> threads_created;

/// From malloc, since the program may have an operator new of its own.
struct Birth {
    void* (*function)(void*);
    void* argument;
    std::uint64_t creation;
    bool belongs_to_mpi;
    bool belongs_to_runtime;
};

std::uint64_t channel_of_thread(pthread_t thread) {
    return channel_of(Medium::memory, mix(setup.process, thread + 1));
}

/// Its destructor also runs when the thread exits early or is cancelled.
class Living {
public:
    Living() {
        const LastLife last = last_life.load(std::memory_order_relaxed);
        if ((last == LastLife::lasting || (last == LastLife::unknown && setup.has_all_processes)) && is_wanted(nullptr))
            Visit().thread();
    }
    Living(const Living&) = delete;
    Living& operator=(const Living&) = delete;
    ~Living() {
        if (!is_wanted(nullptr)) return;
        const bool has_lasted = read_clock() - since_ >= shortest_life;
        last_life.store(has_lasted ? LastLife::lasting : LastLife::brief, std::memory_order_relaxed);
        if (!has_lasted && here.thread == nullptr) return;
        note(Action::end, channel_of_thread(pthread_self()));
        life.has_ended = true;
    }

private:
    std::uint64_t since_ = read_clock();
};

/// The kernel cannot pass a uprobe on to a new thread, and the housekeeper finds one too late for an exact count.
void take_probes() {
    Recorder* const recorder = Recorder::existing();
    if (recorder == nullptr || !recorder->source<Probes>().wants_threads()) return;
    if (const Visit visit; Thread* thread = visit.thread())
        guarded([&] { recorder->source<Probes>().start_thread(*thread); });
}

void* live(void* data) {
    const Birth birth = *static_cast<Birth*>(data);
    std::free(data);
    libc::this_thread().belongs_to_mpi = birth.belongs_to_mpi;
    life = {birth.creation, read_ticks(), birth.belongs_to_runtime, false, false};
    birth_of_thread = life.birth;
    first_function_of_thread = reinterpret_cast<std::uintptr_t>(birth.function);
    if (!birth.belongs_to_mpi) take_probes();
    const Living living;
    return birth.function(birth.argument);
}

int create(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*), void* argument) {
    const int saved = errno;
    auto* const birth = libc::is_watching() ? static_cast<Birth*>(std::malloc(sizeof(Birth))) : nullptr;
    errno = saved;
    if (birth == nullptr) return libc::real<create>(thread, attributes, function, argument);
    const void* const caller = __builtin_return_address(0);
    *birth = {function, argument,
              channel_of(Medium::memory, mix(mix(libc::process->id, read_ticks()), ++threads_created)),
              !libc::is_programs_call(), life.belongs_to_runtime || is_in_runtime(caller)};
    if (is_wanted(caller) && setup.locates_threads) note(Action::create, birth->creation);
    const int error = libc::real<create>(thread, attributes, live, birth);
    if (error != 0) std::free(birth);
    return error;
}

template <libc::Name name, class... Rest>
int join(pthread_t thread, Rest... rest) {
    constexpr auto& real = libc::real<join<name, Rest...>>;
    if (!is_wanted(__builtin_return_address(0)) || !setup.locates_threads) return real(thread, rest...);
    libc::Call call(blocking<name>, PMPI_CALLER);
    const int error = real(thread, rest...);
    if (error == 0) note(call, Action::join, channel_of_thread(thread));
    return error;
}

}  // namespace

void wrap_thread_creation() {
    libc::interpose({libc::wrap<create>("pthread_create")});
}

void wrap_threads() {
    libc::interpose(
        {PMPI_WRAP(join, "pthread_join", void**), PMPI_WRAP(join, "pthread_timedjoin_np", void**, const timespec*)});
}

}  // namespace pmpi::waits
