/* The most multiply-adds that this processor can do: independent sums, all in registers. */
#include <stdint.h>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(__AVX512BW__)
enum { BYTES = 64, SUMS = 24 };
#elif defined(__AVX2__)
enum { BYTES = 32, SUMS = 12 };
#elif defined(__aarch64__)
enum { BYTES = 16, SUMS = 24 };
#else
#error "the peak is known only for x86 with AVX2, and for 64-bit Arm"
#endif

typedef float Floats __attribute__((vector_size(BYTES)));
typedef int32_t Words __attribute__((vector_size(BYTES)));

/* The compiler must forget what it knows of this register. */
#if defined(__aarch64__)
#define HIDE(vector) __asm__ volatile("" : "+w"(vector))
#else
#define HIDE(vector) __asm__ volatile("" : "+v"(vector))
#endif

/* Adds the products of BYTES pairs of bytes. Without a dot instruction, this is the form that may overflow.
 */
static inline Words add_byte_products(Words sum, Words x, Words w)
{
#if defined(__AVX512VNNI__)
    __asm__("vpdpbusd %2, %1, %0"
            : "+v"(sum)
            : "v"(x), "v"(w)); /* gcc copies the sums around the intrinsic */
    return sum;
#elif defined(__AVX512BW__)
    return sum + (Words)_mm512_madd_epi16(_mm512_maddubs_epi16((__m512i)x, (__m512i)w), _mm512_set1_epi16(1));
#elif defined(__AVXVNNI__)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(x), "x"(w));
    return sum;
#elif defined(__AVX2__)
    return sum + (Words)_mm256_madd_epi16(_mm256_maddubs_epi16((__m256i)x, (__m256i)w), _mm256_set1_epi16(1));
#elif defined(__ARM_FEATURE_DOTPROD)
    return (Words)vdotq_s32((int32x4_t)sum, (int8x16_t)x, (int8x16_t)w);
#else
    int16x8_t low = vmull_s8(vget_low_s8((int8x16_t)x), vget_low_s8((int8x16_t)w));
    return (Words)vpadalq_s16((int32x4_t)sum, vmlal_high_s8(low, (int8x16_t)x, (int8x16_t)w));
#endif
}

static inline Floats add_float_products(Floats sum, Floats x, Floats w)
{
    return sum + x * w;
}

#define DEFINE_LOOP(kind, Vector, add_products, macs)                   \
    int kind##_macs(void)                                               \
    {                                                                   \
        return SUMS * (macs);                                           \
    }                                                                   \
    void kind##_loop(int turns, int threads)                            \
    {                                                                   \
        (void)threads;                                                  \
        _Pragma("omp parallel num_threads(threads)")                    \
        {                                                               \
            Vector sums[SUMS] = {{0}}, x = {0}, w = {0};                \
            HIDE(w);                                                    \
            for (int turn = turns; turn > 0; turn--) {                  \
                _Pragma("GCC unroll 24") for (int i = 0; i < SUMS; i++) \
                {                                                       \
                    HIDE(x);                                            \
                    Vector sum = add_products(sums[i], x, w);           \
                    HIDE(sum);                                          \
                    sums[i] = sum;                                      \
                }                                                       \
            }                                                           \
        }                                                               \
    }

#pragma GCC visibility push(default)

DEFINE_LOOP(int8, Words, add_byte_products, BYTES)
DEFINE_LOOP(f32, Floats, add_float_products, BYTES / 4)
