// The CUDA backend puts this before every source.

// A parameter that takes a local_bytes argument, and then serves as a T* into the block's dynamic shared memory.
template <class clgraft_element>
struct clgraft_local {
    unsigned int offset;

    __device__ clgraft_element* get() const {
        extern __shared__ __align__(16) unsigned char clgraft_shared_memory[];
        return reinterpret_cast<clgraft_element*>(clgraft_shared_memory + offset);
    }
    __device__ operator clgraft_element*() const { return get(); }
};

// What the layout defines use in place of compound literals, which CUDA lacks.
template <class clgraft_element, clgraft_element... clgraft_items>
__device__ constexpr clgraft_element clgraft_array[sizeof...(clgraft_items) + !sizeof...(clgraft_items)] = {
    clgraft_items...};

// The rest tells the engine a kernel's parameter types, through the mangled name of a clgraft_probe.

// Stands for any scalar, and notes its size in a mask: as it is for an integer, and times 16 for a float.
struct clgraft_scalar {
    unsigned int* sizes;

    __device__ static constexpr unsigned int weight(const void*) { return 1; }
    __device__ static constexpr unsigned int weight(const float*) { return 16; }
    __device__ static constexpr unsigned int weight(const double*) { return 16; }

    template <class clgraft_type, class = char[__is_class(clgraft_type) || __is_union(clgraft_type) ? -1 : 1]>
    __device__ constexpr operator clgraft_type() const {
        *sizes |= sizeof(clgraft_type) * weight((clgraft_type*)0);
        return clgraft_type();
    }
};

// The mask of a struct's members. A flat list of scalars runs through them however they are nested, so the list grows
// until it reaches the last. Zero if they are too many, or one is a class. The first `of` that is valid is taken.
template <class... clgraft_list>
struct clgraft_members {
    template <class clgraft_type, class = decltype(clgraft_type{clgraft_list()..., clgraft_scalar()}),
              class = char[sizeof(clgraft_type) <= 256 && sizeof...(clgraft_list) < 32 ? 1 : -1]>
    __device__ static constexpr unsigned int of(int, int) {
        return clgraft_members<clgraft_list..., clgraft_scalar>::template of<clgraft_type>(0, 0);
    }
    template <class clgraft_type, class = decltype(clgraft_type{clgraft_list()..., {}})>
    __device__ static constexpr unsigned int of(int, long) {
        return 0;
    }
    template <class clgraft_type, class = decltype(clgraft_type{clgraft_list()...})>
    __device__ static constexpr unsigned int of(long, long) {
        unsigned int sizes = 0;
        (void)clgraft_type{clgraft_list{&sizes}...};
        return sizes;
    }
    template <class>
    __device__ static constexpr unsigned int of(...) {
        return 0;
    }
};

template <class clgraft_type,
          class = char[sizeof(clgraft_type) && __is_aggregate(clgraft_type) && __is_class(clgraft_type) ? 1 : -1],
          unsigned int clgraft_mask = clgraft_members<>::of<clgraft_type>(0, 0)>
__device__ constexpr unsigned int clgraft_members_of(int) {
    return clgraft_mask;
}
template <class clgraft_type>
__device__ constexpr unsigned int clgraft_members_of(long) {
    return 0;
}

// A parameter's type; and of that type, or of the one that it points to: the size, 1 for an enum and 2 for a union, and
// the mask of the members. An incomplete type has zeros.
template <class, unsigned long, int, unsigned int>
struct clgraft_parameter {};
template <class clgraft_type, class clgraft_target, unsigned long clgraft_bytes = sizeof(clgraft_target)>
__device__ clgraft_parameter<clgraft_type, clgraft_bytes, __is_enum(clgraft_target) + 2 * __is_union(clgraft_target),
                             clgraft_members_of<clgraft_target>(0)>
clgraft_describe(int);
template <class clgraft_type, class>
__device__ clgraft_parameter<clgraft_type, 0, 0, 0> clgraft_describe(long);

template <class clgraft_type>
struct clgraft_target_of {
    typedef clgraft_type target;
};
template <class clgraft_type>
struct clgraft_target_of<clgraft_type*> {
    typedef clgraft_type target;
};
template <class clgraft_type>
struct clgraft_target_of<clgraft_local<clgraft_type>> {
    typedef clgraft_type target;
};

template <class...>
struct clgraft_parameters {};
template <class... clgraft_types>
__device__ clgraft_parameters<
    decltype(clgraft_describe<clgraft_types, typename clgraft_target_of<clgraft_types>::target>(0))...>
clgraft_parameters_of(void (*)(clgraft_types...));
template <class>
__device__ char clgraft_probe = 0;
