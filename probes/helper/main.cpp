// mpirecord-probe-helper (count | time | counters | list) PATTERN PROGRAM [LIBRARY...]
// mpirecord-probe-helper close
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <deque>
#include <stdexcept>

#include "probes/helper.hpp"
#include "probes/helper/choice.hpp"

namespace probes {
namespace {

Resolution make_plans(const std::string& pattern, bool timed, const Binaries& binaries) {
    Choice choice = choose(pattern, binaries);
    Resolution result{{}, std::move(choice.notes), {}};
    Binaries users = users_own(binaries);
    for (const auto& [name, functions] : choice.probes) {
        const Function& first = functions.front();
        Plan plan{name, first.symbol.name, first.binary->place(first.symbol.range.begin), {}};
        for (const Function& function : functions) {
            add_sites(function, timed, users, plan);
            if (std::find(users.begin(), users.end(), function.binary) == users.end()) users.push_back(function.binary);
        }
        result.plans.push_back(std::move(plan));
    }
    if (!timed) return result;
    if (Plan unwinding = plan_unwinding(users, binaries); !unwinding.sites.empty()) {
        result.plans.insert(result.plans.begin(), std::move(unwinding));
    }
    return result;
}

Resolution resolve(const std::vector<std::string>& words) {
    try {
        std::deque<Binary> files;
        Binaries binaries;
        for (std::uint32_t at = 2; at < words.size(); ++at) binaries.push_back(&files.emplace_back(at - 2, words[at]));
        if (!files.front().code().is_usable() && files.size() == 1) {
            throw std::runtime_error(words[2] + " is not an x86-64 program or library that can be read");
        }
        if (words[0] == "list") return {{}, list_functions(words[1], binaries), {}};
        return make_plans(words[1], parse_action(words[0]) != Action::count, binaries);
    } catch (const std::exception& failure) {
        return {{}, {}, failure.what()};
    }
}

}  // namespace
}  // namespace probes

int main(int argc, char** argv) {
    using namespace probes;
    closefrom(helper_connection + 1);
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words == std::vector<std::string>{"close"}) {
        setsid();  // a launcher may wait for its ranks' process groups
        pollfd hang_up{helper_connection, POLLRDHUP, 0};
        return poll(&hang_up, 1, -1) == 1 ? 0 : 1;
    }
    FILE* const connection = words.size() >= 3 ? fdopen(helper_connection, "w") : nullptr;
    if (connection == nullptr) {
        std::fputs("This program is run by mpirecord and mpianalyze.\n", stderr);
        return 2;
    }
    std::fputs(resolve(words).text().c_str(), connection);
    return std::fclose(connection) == 0 ? 0 : 1;
}
