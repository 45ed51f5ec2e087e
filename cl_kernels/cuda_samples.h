// Put behind a user's source, it makes the two samples of a struct that backends/type_samples.hpp describes. The engine
// reads them from the PTX. It does not compile for a struct with a pointer, a class or too many members.

// Stands for any scalar.
struct clgraft_scalar {
    long clgraft_mark;

    template <class clgraft_type, class = char[__is_class(clgraft_type) || __is_union(clgraft_type) ? -1 : 1]>
    __device__ constexpr operator clgraft_type() const {
        return clgraft_type(clgraft_mark > 0 || clgraft_type(-1) < clgraft_type(0) ? clgraft_mark : 0);
    }
};

// The list grows until it reaches the last member. The first `of` that is valid is taken.
template <class... clgraft_list>
struct clgraft_members {
    template <class clgraft_type, class = decltype(clgraft_type{clgraft_list()..., clgraft_scalar()}),
              class = char[sizeof...(clgraft_list) < 64 ? 1 : -1]>
    __device__ static constexpr clgraft_type of(long clgraft_mark, int, int) {
        return clgraft_members<clgraft_list..., clgraft_scalar>::template of<clgraft_type>(clgraft_mark, 0, 0);
    }
    template <class clgraft_type, class = decltype(clgraft_type{clgraft_list()..., {}})>
    __device__ static void of(long, int, long);
    template <class clgraft_type, class = char[__is_aggregate(clgraft_type) ? 1 : -1]>
    __device__ static constexpr clgraft_type of(long clgraft_mark, long, long) {
        return clgraft_type{clgraft_list{clgraft_mark}...};
    }
};

#define CLGRAFT_SAMPLE(name, mark, ...) __device__ __VA_ARGS__ name = clgraft_members<>::of<__VA_ARGS__>(mark, 0, 0);
