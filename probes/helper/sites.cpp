// Reads a function's instructions, to find where its calls begin and end.
#include "probes/helper/choice.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace probes {
namespace {

using Flow = Instruction::Flow;

/// A function's instructions, with the parts of it that the compiler has moved away as unlikely to run.
class Body {
public:
    Body(Binary& binary, Range range) : binary_(binary), parts_{range} {
        for (std::size_t done = 0; done < parts_.size();) read(parts_[done++]);  // which may find more
        for (std::size_t at = 0; at < instructions_.size(); ++at) {
            if (instructions_[at].flow != Flow::jump) continue;
            targets_.insert(instructions_[at].target);
            if (instructions_[at].target == 0 && is_switch(at)) switches_.insert(instructions_[at].address);
        }
    }

    bool is_whole() const { return whole_; }
    const std::vector<Instruction>& instructions() const { return instructions_; }

    bool leaves(const Instruction& jump) const {
        return jump.target != 0 ? !contains(jump.target) : !switches_.contains(jump.address);
    }

    bool is_jumped_to(std::uint64_t address) const { return targets_.contains(address); }

    /// A site that is passed exactly as often as `address`, right after it, and is cheap to trap if any is.
    Site cheapest_site(std::uint64_t address, Site::Role role) const {
        return emulated_site(address, role).value_or(Site{binary_.place(address), role});
    }

    std::optional<Site> emulated_site(std::uint64_t address, Site::Role role) const {
        constexpr int longest_slide = 32;
        auto at = std::find_if(instructions_.begin(), instructions_.end(),
                               [&](const Instruction& instruction) { return instruction.address == address; });
        std::uint32_t depth = 0;
        // The targets of a switch are not known.
        for (int left = switches_.empty() ? longest_slide : 2; left > 0 && at != instructions_.end(); --left) {
            if (at->emulated) return Site{binary_.place(at->address), role, depth};
            if (at->flow != Flow::onward || at->moves_stack || targets_.contains(at->next) || !contains(at->next))
                break;
            depth += at->stack_growth;
            ++at;
        }
        return std::nullopt;
    }

private:
    bool contains(std::uint64_t address) const {
        return std::any_of(parts_.begin(), parts_.end(), [&](const Range& part) { return part.contains(address); });
    }

    void read(Range part) {
        for (std::uint64_t address = part.begin; address < part.end; address = instructions_.back().next) {
            const std::optional<Instruction> instruction = binary_.code().decode(address);
            whole_ &= instruction.has_value();
            if (!instruction) return;
            instructions_.push_back(*instruction);
            if (instruction->flow != Flow::jump || instruction->target == 0 || contains(instruction->target)) continue;
            const std::optional<Range> other = binary_.code().function_at(instruction->target);
            if (other && (!binary_.has_no_frame(address) || jumps_back(*other))) parts_.push_back(*other);
        }
    }

    bool jumps_back(Range other) const {
        const Code& code = binary_.code();
        for (auto at = code.decode(other.begin); at && at->address < other.end; at = code.decode(at->next)) {
            if (at->flow == Flow::jump && at->target != parts_[0].begin && parts_[0].contains(at->target)) return true;
        }
        return false;
    }

    /// A switch adds an entry of its table to the table's address, or else has a table of addresses.
    bool is_switch(std::size_t at) const {
        const Instruction& jump = instructions_[at];
        if (!binary_.has_no_frame(jump.address)) return true;
        if (jump.pointer != 0) return contains(binary_.code().read<std::uint64_t>(jump.pointer));
        return at > 0 && instructions_[at - 1].adds_registers;
    }

    Binary& binary_;
    std::vector<Range> parts_;
    std::vector<Instruction> instructions_;
    std::set<std::uint64_t> targets_;
    std::set<std::uint64_t> switches_;
    bool whole_ = true;
};

/// The slot through which the linker's stub at that address jumps; 0 if it is no stub.
std::uint64_t slot_of_stub(const Code& code, std::uint64_t address) {
    constexpr std::uint32_t endbr64 = 0xfa1e0ff3;
    const auto jump = code.decode(code.read<std::uint32_t>(address) == endbr64 ? address + 4 : address);
    return jump && jump->flow == Flow::jump ? jump->pointer : 0;
}

/// The addresses that calls of the function by its name return to.
std::vector<std::uint64_t> returns_in(Binary& caller, const Function& function) {
    constexpr std::byte direct{0xe8}, indirect{0xff}, through_slot{0x15};
    const Code& code = caller.code();
    const std::set<std::uint64_t> slots =
        caller.slots_of(function.symbol.name.substr(0, function.symbol.name.find('@')));
    const bool is_home = &caller == function.binary;
    std::vector<std::uint64_t> returns;
    for (const Elf64_Phdr& segment : code.segments()) {
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0 || (slots.empty() && !is_home)) continue;
        const std::span<const std::byte> bytes = code.bytes_at(segment.p_vaddr);
        for (std::size_t at = 0; at + 6 <= bytes.size(); ++at) {
            const bool is_direct = bytes[at] == direct;
            if (!is_direct && (bytes[at] != indirect || bytes[at + 1] != through_slot)) continue;
            const std::uint64_t next = segment.p_vaddr + at + (is_direct ? 5 : 6);
            const std::uint64_t to = next + static_cast<std::uint64_t>(std::int64_t{code.read<std::int32_t>(next - 4)});
            const bool calls_it = (is_direct && is_home && to == function.symbol.range.begin) ||
                                  (!slots.empty() && slots.contains(is_direct ? slot_of_stub(code, to) : to));
            if (calls_it && code.starts_instruction(next)) returns.push_back(next);
        }
    }
    return returns;
}

/// Traps the first few return addresses of the function's direct calls, where its tail calls end. The rank adds any
/// other return address when it first sees it.
void add_landings(const Function& function, Binaries callers, Plan& plan) {
    int room = 8;
    if (std::find(callers.begin(), callers.end(), function.binary) == callers.end()) callers.push_back(function.binary);
    for (Binary* caller : callers) {
        for (const std::uint64_t address : returns_in(*caller, function)) {
            if (room-- == 0) return;
            Site site = Body(*caller, *caller->code().function_at(address)).cheapest_site(address, Site::landing);
            site.return_offset = caller->place(address).offset;
            plan.add(site);
        }
    }
}

/// How many places in the file could lead to the address: calls, jumps, pointers and exported symbols. Other bytes may
/// look like one.
std::size_t count_references(const Code& code, std::uint64_t address) {
    const bool is_fixed = std::ranges::none_of(
        code.segments(), [](const Elf64_Phdr& segment) { return segment.p_type == PT_LOAD && segment.p_vaddr == 0; });
    std::size_t count = 0;
    for (const Elf64_Phdr& segment : code.segments()) {
        const auto bytes = segment.p_type == PT_LOAD ? code.bytes_at(segment.p_vaddr) : std::span<const std::byte>();
        for (std::size_t at = 0; at < bytes.size(); ++at) {
            std::uint64_t word = 0;
            std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
            const std::uint64_t here = segment.p_vaddr + at;
            const auto distance = static_cast<std::int64_t>(address - here);
            const bool is_short_jump = (word & 0xffU) == 0xeb || (word & 0xf0U) == 0x70;
            const bool is_relative = distance - 4 == static_cast<std::int32_t>(word) ||
                                     (is_short_jump && distance - 2 == static_cast<std::int8_t>(word >> 8U) &&
                                      code.starts_instruction(here));
            count += (is_fixed ? word & UINT32_MAX : word) == address || ((segment.p_flags & PF_X) != 0 && is_relative);
        }
    }
    return count;
}

/// The kernel has to single-step a `ret`. If all of a function's callers are known, and each has an instruction that it
/// emulates right after the call, those serve as its exits for a third of the cost. Otherwise there are none.
std::vector<Site> exits_in_callers(const Function& function) {
    constexpr std::size_t most_callers = 8;
    Binary& binary = *function.binary;
    const std::vector<std::uint64_t> returns = returns_in(binary, function);
    if (returns.empty() || returns.size() > most_callers || !binary.slots_of(function.symbol.name).empty() ||
        count_references(binary.code(), function.symbol.range.begin) != returns.size()) {
        return {};
    }
    std::vector<Site> sites;
    for (const std::uint64_t address : returns) {
        const Body caller(binary, *binary.code().function_at(address));
        const std::optional<Site> site = caller.emulated_site(address, Site::landing);
        // A place that other paths lead to may be passed far more often than the function is called.
        if (!site || caller.is_jumped_to(address) || !caller.is_whole()) return {};
        sites.push_back(*site);
    }
    return sites;
}

/// glibc's longjmp calls a function that has no name, which loads the stack pointer and then jumps.
void add_longjmp(Binary& binary, Range range, Plan& plan) {
    const Body outer(binary, range);
    for (const Instruction& call : outer.instructions()) {
        const auto callee = call.flow == Flow::call ? binary.code().function_at(call.target) : std::nullopt;
        if (!callee || callee->begin != call.target) continue;
        const Body inner(binary, *callee);
        const std::vector<Instruction>& all = inner.instructions();
        const auto last =
            std::find_if(all.rbegin(), all.rend(), [](const auto& at) { return at.flow != Flow::onward; });
        if (last != all.rend() && last->flow == Flow::jump && last->target == 0 && last->pointer == 0) {
            plan.add({binary.place(last->address), Site::landing});
        }
    }
}

}  // namespace

void add_sites(const Function& function, bool timed, const Binaries& callers, Plan& plan) {
    Binary& binary = *function.binary;
    const std::uint64_t start = function.symbol.range.begin;
    const Body body(binary, function.symbol.range);
    if (timed && !body.is_whole()) {
        throw std::runtime_error(plan.name + " has instructions that are not known, so its exits cannot be found. " +
                                 "It can be counted, as " + plan.name + "@count");
    }
    plan.add(body.is_whole() ? body.cheapest_site(start, Site::entry) : Site{binary.place(start), Site::entry});
    const std::vector<Site> landings = timed ? exits_in_callers(function) : std::vector<Site>();
    for (const Site& site : landings) plan.add(site);
    const bool needs_exits = timed && landings.empty();
    bool has_tail = false;
    for (const Instruction& instruction : body.instructions()) {
        const Place place = binary.place(instruction.address);
        if (needs_exits && instruction.flow == Flow::returns) plan.add({place, Site::exit});
        if (instruction.flow != Flow::jump) continue;
        if (instruction.target == start) {
            plan.add({place, Site::repeat, 0, instruction.condition});
        } else if (needs_exits && body.leaves(instruction)) {
            plan.add({place, Site::tail, 0, instruction.condition});
            has_tail = true;
        }
    }
    if (has_tail) add_landings(function, callers, plan);
}

Plan plan_unwinding(const Binaries& users, const Binaries& all) {
    const auto is_used = [&](const char* symbol) {
        return std::any_of(users.begin(), users.end(), [&](Binary* user) { return !user->slots_of(symbol).empty(); });
    };
    const bool catches = is_used("__cxa_begin_catch");
    const bool jumps = is_used("longjmp") || is_used("_longjmp") || is_used("siglongjmp");
    const bool jumps_checked = is_used("__longjmp_chk");
    Plan plan;
    for (Binary* binary : all) {
        const bool is_user = std::find(users.begin(), users.end(), binary) != users.end();
        const std::string file = binary->path().substr(binary->path().rfind('/') + 1);
        if (!is_user && !file.starts_with("libc") && !file.starts_with("libstdc++")) continue;
        for (const Binary::Symbol& symbol : binary->symbols()) {
            const std::string_view name = std::string_view(symbol.name).substr(0, symbol.name.find('@'));
            if (name == "__cxa_begin_catch" && (catches || is_user)) {
                Site site = Body(*binary, symbol.range).cheapest_site(symbol.range.begin, Site::landing);
                site.depth += sizeof(void*);  // the handler's frame is the caller's
                plan.add(site);
            }
            if ((name == "siglongjmp" && jumps) || (name == "__longjmp_chk" && jumps_checked)) {
                add_longjmp(*binary, symbol.range, plan);
            }
        }
    }
    return plan;
}

}  // namespace probes
