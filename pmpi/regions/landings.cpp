#include "pmpi/regions/regions.hpp"

#include <dlfcn.h>

#include <array>
#include <csetjmp>
#include <vector>

#include "pmpi/base/loaded_module.hpp"
#include "pmpi/core/imports.hpp"
#include "pmpi/core/thread.hpp"

namespace pmpi {
namespace {

void land_at(std::uintptr_t stack) {
    if (here.thread == nullptr) return;
    if (const Visit visit; visit.thread() != nullptr) visit.thread()->unwind({stack}, read_ticks());
}

std::atomic<void* (*)(void*)> real_begin_catch;

void* begin_catch(void* exception) {
    land_at(reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa()));
    return real_begin_catch.load()(exception);
}

/// Null unless all modules have the same C++ runtime, and it is still the one that was found first.
void* common_begin_catch(CodeMap& code) {
    constexpr const char* name = "__cxa_begin_catch";
    std::vector<void*> runtimes;
    std::unique_lock no_fork(code.loader_mutex());
    each_module([&](const LoadedModule& module) {
        if (const Elf64_Sym* symbol = module.function(name))
            runtimes.push_back(reinterpret_cast<void*>(module.address_of(*symbol)));
    });
    no_fork.unlock();
    if (runtimes.size() != 1) return nullptr;
    void* const function = runtimes[0];
    void* (*known)(void*) = nullptr;
    real_begin_catch.compare_exchange_strong(known, reinterpret_cast<void* (*)(void*)>(function));
    return reinterpret_cast<void*>(real_begin_catch.load()) == function ? reinterpret_cast<void*>(begin_catch)
                                                                        : nullptr;
}

#ifdef __x86_64__
constexpr std::array jump_names{"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"};
std::array<std::atomic<void*>, jump_names.size()> real_jumps;

template <std::size_t which>
void jump(std::jmp_buf target, int value) {
    // glibc stores the stack pointer in the seventh word, mixed with a secret of the process.
    std::uint64_t secret = 0;
    asm("mov %%fs:0x30, %0" : "=r"(secret));
    land_at(std::rotr(static_cast<std::uint64_t>(target->__jmpbuf[6]), 17) ^ secret);
    reinterpret_cast<void (*)(std::jmp_buf, int)>(real_jumps[which].load())(target, value);
}

void add_jumps(std::vector<Redirection>& redirections) {
    constexpr std::array replacements{jump<0>, jump<1>, jump<2>, jump<3>};
    for (std::size_t which = 0; which < jump_names.size(); ++which) {
        if (real_jumps[which] == nullptr) real_jumps[which] = dlsym(RTLD_DEFAULT, jump_names[which]);
        if (real_jumps[which] != nullptr)
            redirections.push_back({jump_names[which], reinterpret_cast<void*>(replacements[which])});
    }
}
#else
void add_jumps(std::vector<Redirection>& /*redirections*/) {}
#endif

}  // namespace

bool makes_contexts(CodeMap& code) {
    const auto named = [](std::string_view wanted) { return [=](const char* name) { return wanted == name; }; };
    const std::lock_guard no_fork(code.loader_mutex());
    bool found = false;
    each_module([&](const LoadedModule& module) {
        found = found || (module.imports(named("makecontext")) && module.imports(named("__cyg_profile_func_enter")));
    });
    return found;
}

void intercept_landings(CodeMap& code) {
    std::vector<Redirection> redirections;
    if (void* replacement = common_begin_catch(code)) redirections.push_back({"__cxa_begin_catch", replacement});
    add_jumps(redirections);
    redirect_imports(code, redirections);
}

}  // namespace pmpi
