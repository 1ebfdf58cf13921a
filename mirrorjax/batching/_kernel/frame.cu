// What surrounds a member's program. `_source.py` fills in the names that follow a dollar sign.

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

#ifdef __CUDACC__
#define INLINE __device__ __forceinline__
#define MATH(name) name
#define ROLLED _Pragma("unroll 1")
#else
#define INLINE static inline
#define MATH(name) __builtin_##name
#define ROLLED
#endif

// Where C++ leaves a result undefined or differs, these follow XLA.

template <class B, class A> INLINE B bits(A a) { union { A a; B b; } both; both.a = a; return both.b; }
template <class T> INLINE T maximum(T a, T b) { return a > b || a != a ? a : b; }
template <class T> INLINE T minimum(T a, T b) { return a < b || a != a ? a : b; }
#define EXTREMES(F, U) /* in which -0 is below 0 */ \
  INLINE F maximum(F a, F b) { return a == b ? bits<F>(bits<U>(a) & bits<U>(b)) : maximum<F>(a, b); } \
  INLINE F minimum(F a, F b) { return a == b ? bits<F>(bits<U>(a) | bits<U>(b)) : minimum<F>(a, b); }
EXTREMES(f64, u64)
#if __CUDA_ARCH__ < 800
EXTREMES(f32, u32)
#else
INLINE f32 maximum(f32 a, f32 b) { asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
INLINE f32 minimum(f32 a, f32 b) { asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
#endif
INLINE bool is_finite(f32 x) { return MATH(fabsf)(x) <= 0x1.fffffep127f; }
INLINE bool is_finite(f64 x) { return MATH(fabs)(x) <= 0x1.fffffffffffffp1023; }
INLINE i32 ordered(f32 x) { i32 n = bits<i32>(x); return n < 0 ? n ^ 0x7fffffff : n; }
INLINE i64 ordered(f64 x) { i64 n = bits<i64>(x); return n < 0 ? n ^ 0x7fffffffffffffff : n; }

template <int bytes> struct Word;
template <> struct Word<1> { typedef i8 Signed; typedef u8 Unsigned; typedef u32 Wide; };
template <> struct Word<2> { typedef i16 Signed; typedef u16 Unsigned; typedef u32 Wide; };
template <> struct Word<4> { typedef i32 Signed; typedef u32 Unsigned; typedef u32 Wide; };
template <> struct Word<8> { typedef i64 Signed; typedef u64 Unsigned; typedef u64 Wide; };
#define WORD(T, kind) typename Word<sizeof(T)>::kind
#define WIDTH(T) (8 * int(sizeof(T)))
#define SIGNED(T) (T(-1) < 0)

template <class T> INLINE WORD(T, Wide) wrapping(T a) { return (WORD(T, Unsigned))a; }
template <class T> INLINE T quotient(T a, T b) {
  return b == 0 ? T(-1) : SIGNED(T) && b == T(-1) ? T(-wrapping(a)) : T(a / b);
}
template <class T> INLINE T rest(T a, T b) { return b == 0 ? a : SIGNED(T) && b == T(-1) ? 0 : a % b; }
template <class T> INLINE T shift_left(T a, T b) { return wrapping(b) < WIDTH(T) ? wrapping(a) << b : 0; }
template <class T> INLINE T shift_right_logical(T a, T b) {
  return wrapping(b) < WIDTH(T) ? wrapping(a) >> b : 0;
}
template <class T> INLINE T shift_right_arithmetic(T a, T b) {
  return (WORD(T, Signed))a >> (wrapping(b) < WIDTH(T) ? int(b) : WIDTH(T) - 1);
}
template <class T, class F> INLINE T truncated(F x) {
  const T most = SIGNED(T) ? T(wrapping(T(-1)) >> 1) : T(-1), least = SIGNED(T) ? T(~most) : T(0);
  return x != x ? T(0) : x <= F(least) ? least : x >= F(most) ? most : T(x);
}
template <class T> INLINE bool within(T index, i32 size) { return index >= 0 && wrapping(index) < u32(size); }
template <class T> INLINE i32 clipped(T index, i32 size) {
  return index < 0 ? 0 : wrapping(index) < u32(size) ? i32(index) : size - 1;
}

#ifdef __CUDACC__
template <class T> INLINE T count_ones(T a) { return __popcll(wrapping(a)); }
template <class T> INLINE T leading_zeros(T a) { return __clzll(wrapping(a)) + WIDTH(T) - 64; }
INLINE f32 inverse_root(f32 x) { return rsqrtf(x); }
INLINE f64 inverse_root(f64 x) { return rsqrt(x); }
INLINE f32 inverse_erf(f32 x) { return erfinvf(x); }
INLINE f64 inverse_erf(f64 x) { return erfinv(x); }
#else
template <class T> INLINE T count_ones(T a) { return __builtin_popcountll(wrapping(a)); }
template <class T> INLINE T leading_zeros(T a) { return (a ? __builtin_clzll(wrapping(a)) : 64) + WIDTH(T) - 64; }
INLINE f64 inverse_root(f64 x) { return 1 / MATH(sqrt)(x); }
static f64 inverse_erf(f64 y) {  // by Newton's method, from above
  const f64 size = MATH(fabs)(y);
  f64 x = MATH(sqrt)(-MATH(log1p)(-size * size));
  for (int i = 0; i < 8 && size < 1; i++) {
    const f64 miss = size < 0.5 ? MATH(erf)(x) - size : 1 - size - MATH(erfc)(x);
    const f64 step = miss * MATH(exp)(x * x) * 0.886226925452758;
    x -= step / (1 + x * step);
  }
  return MATH(copysign)(x, y);
}
#endif

// The threads of a warp interleave their arrays, so that they read and write memory together.
template <class T> struct Scratch {
  T* first;
#ifdef __CUDACC__
  __device__
#endif
  T& operator[](i32 index) const { return first[index * i64($warp)]; }
};
#define SCRATCH(T, name, offset) const Scratch<T> name = {(T*)(scratch + offset * i64($warp)) + slot % $warp}

struct Shared {
  u64 unused;
$shared_fields
};

struct Table {
  u64 last_pause, ticks;
  Shared shared;
$table_fields
};
static_assert(sizeof(Shared) <= $shared_bytes && sizeof(Table) <= $table_bytes, "too little room");

// In the order of `_launches.py`.
struct Arguments {
  i64 first, threads, fuel, launch, resumes, members, share_size;
  void* arrays[1 + $arrays];  // the number of the share, the operands, then the results
  Table* table;
  char* scratch;
};

#ifdef __CUDACC__
__constant__ Shared shared;
#define KERNEL(name) extern "C" __global__ void __launch_bounds__($block) name(const Arguments arguments)
#define EACH_SLOT const i64 slot = blockIdx.x * $block + threadIdx.x; if (slot < arguments.threads)
#define ADD(total, more) atomicAdd(&total, more)
#else
#define KERNEL(name) extern "C" void name(const Arguments& arguments)
#define EACH_SLOT for (i64 slot = 0; slot < arguments.threads; slot++)
#define ADD(total, more) total += more
#endif

// One thread computes what all members share.
KERNEL(prepare) {
  Table& table = *arguments.table;
  table.last_pause = table.ticks = 0;
$prepare
}

#define FINISHED -1
#define STOP(state) stopped[0] = state; if (ticks) ADD(arguments.table->ticks, u64(i64(ticks))); return
#define PAUSE(loop) arguments.table->last_pause = arguments.launch; STOP(loop)

INLINE void run_member(const Arguments& arguments, const i64 slot) {
  const Table& table = *arguments.table;
#ifndef __CUDACC__
  const Shared& shared = table.shared;
#endif
  const i64 row = arguments.first + slot, member = *(i32*)arguments.arrays[0] * arguments.share_size + row;
  char* const scratch = arguments.scratch + slot / $warp * $warp * $scratch_bytes;
  SCRATCH(i32, stopped, 0);
  i32 resume = arguments.resumes ? stopped[0] : 0, fuel = arguments.fuel, ticks = 0;
  if (member >= arguments.members || resume == FINISHED) return;
$run
  STOP(FINISHED);
}

KERNEL(run) { EACH_SLOT run_member(arguments, slot); }
