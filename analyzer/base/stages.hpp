// Runs the stages of an analysis on demand, each at most once.
#pragma once

#include <functional>
#include <type_traits>
#include <typeindex>
#include <utility>
#include <vector>

namespace analyzer {

class Stages;

/// The results of one analysis, each known by its type. Asking for one runs its stage, after the stages of what that
/// needs, from its first parameter to its last. So processes that ask alike run the same stages in the same order.
class Results {
public:
    using Types = std::vector<std::type_index>;

    /// `announce` hears of each phase as it begins.
    Results(const Stages& stages, std::function<void(const char* phase)> announce);
    Results(const Results&) = delete;
    Results& operator=(const Results&) = delete;
    ~Results();

    /// Sets an input, or a result in place of its stage. An lvalue is only referred to, and must outlive this.
    template <class T>
    void provide(T&& value) {
        if constexpr (std::is_reference_v<T>) {
            keep<T>(&value);
        } else {
            keep<T>(new T(std::forward<T>(value)));
        }
    }

    /// Collective, unless the result has been made.
    template <class T>
    T& get() {
        return *static_cast<T*>(find_or_make(typeid(T)));
    }
    /// Collective. In the order given.
    void make(const Types& types);
    /// Collective. Runs every stage, in the order in which they were added.
    void make_all();

private:
    friend class Stages;
    struct Entry {
        std::type_index type;
        void* value;
        void (*destroy)(void*);
    };

    template <class T>
    void keep(const std::remove_reference_t<T>* value) {
        using Value = std::remove_cvref_t<T>;
        entries_.push_back({typeid(T), const_cast<Value*>(value), [](void* held) {
                                if constexpr (!std::is_reference_v<T>) delete static_cast<Value*>(held);
                            }});
    }
    void* find_or_make(std::type_index type);

    const Stages& stages_;
    std::function<void(const char*)> announce_;
    std::vector<Entry> entries_;
    Types begun_;
};

/// The stage of each result.
class Stages {
public:
    /// A stage's signature declares it: it makes what it returns, from the results that its parameters refer to. It
    /// may change those that are not const. It is called on every process, and `phase` names it in the progress line.
    template <class Result, class... Needs>
    void add(Result (*stage)(Needs&...), const char* phase = nullptr) {
        const auto run = [](void (*erased)(), Results& results) {
            const auto function = reinterpret_cast<Result (*)(Needs & ...)>(erased);
            if constexpr (std::is_reference_v<Result>) {
                results.keep<Result>(&function(results.get<Needs>()...));
            } else {
                results.keep<Result>(new Result(function(results.get<Needs>()...)));
            }
        };
        stages_.push_back({typeid(Result), {typeid(Needs)...}, phase, reinterpret_cast<void (*)()>(stage), run});
    }

private:
    friend class Results;
    struct Stage {
        std::type_index makes;
        Results::Types needs;
        const char* phase;
        void (*function)();
        void (*run)(void (*)(), Results&);
    };

    std::vector<Stage> stages_;
};

/// A function that adds to a `Target`, such as a report, from the results that its other parameters refer to.
template <class Target>
class Contribution {
public:
    template <class... Needs>
    Contribution(void (*function)(Target&, Needs&...))
        : needs_{typeid(Needs)...},
          function_(reinterpret_cast<void (*)()>(function)),
          call_([](void (*erased)(), Target& target, Results& results) {
              reinterpret_cast<void (*)(Target&, Needs & ...)>(erased)(target, results.get<Needs>()...);
          }) {}

    const Results::Types& needs() const { return needs_; }
    /// Its needs must have been made.
    void operator()(Target& target, Results& results) const { call_(function_, target, results); }

private:
    Results::Types needs_;
    void (*function_)();
    void (*call_)(void (*)(), Target&, Results&);
};

}  // namespace analyzer
