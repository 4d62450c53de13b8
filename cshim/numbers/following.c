#include "numbers/following.h"

#if defined(__x86_64__)

#include "base/memory.h"
#include "numbers/arithmetic.h"

enum { STEPS_IN_LIBM = 1000, STEPS_TO_STORE = 64 };

static THREAD_LOCAL struct following {
  struct origin *origin;
  uintptr_t caller_sp; /* while it is in libm */
  bool wants_stores;
  unsigned steps_left;
  struct range stored; /* by the step under way */
} following;

void following_begin(struct origin *origin, const struct stack *stack) {
  unsigned depth = arithmetic_depth(stack);
  bool wants_stores = !(origin->count & (origin->count - 1)) && !self.call; /* ever more rarely */
  bool wants_result = depth && !origin->is_infinite && !origin->keeps_mark && !origin->announces;
  if (wants_stores || wants_result)
    following = (struct following){origin, depth ? stack->frames[depth].sp : 0, wants_stores,
                                   .steps_left = depth ? STEPS_IN_LIBM : STEPS_TO_STORE};
}

void following_end(void) { following = (struct following){0}; }

bool following_is_on(void) { return following.origin; }

static void mark_result(ucontext_t *context) {
  struct origin *origin = following.origin;
  uint8_t result[VECTOR_BYTES];
  context_vector(context, 0, result);
  for (unsigned width = sizeof(double); width >= sizeof(float); width /= 2) {
    struct number number = number_in(result, width);
    if (origin_of_nan(number)) {
      origin->keeps_mark = true;
      return;
    }
    if ((widened(number) & ~SIGN_BIT) == QUIET_NAN) {
      number = marked(number, origin->mark, origin->detail);
      context_set_lane(context, 0, 0, &number.bits, width);
      return;
    }
  }
}

static void note_store(struct range stored) {
  uint8_t bytes[VECTOR_BYTES];
  size_t length = stored.high - stored.low;
  struct origin *origin = following.origin;
  if (!length || !memory_fetch(bytes, stored.low, length))
    return;
  for (unsigned width = sizeof(double); width >= sizeof(float); width /= 2)
    for (size_t offset = 0; offset + width <= length; offset += width) {
      struct number number = number_in(bytes + offset, width);
      if (origin->is_infinite ? is_infinite(number) : origin_of_nan(number) == origin) {
        origin_note_store(origin, stored.low + offset, width);
        return;
      }
    }
}

bool following_go_on(ucontext_t *context) {
  if (!following.origin)
    return false;
  if (!following.caller_sp) {
    note_store(following.stored);
  } else if (context_sp(context) >= following.caller_sp) {
    if (!following.origin->is_infinite)
      mark_result(context);
    following.caller_sp = 0;
    following.steps_left = following.wants_stores ? STEPS_TO_STORE : 0;
  }
  bool is_in_mpi = self.call && !following.caller_sp;
  if (following.steps_left-- && !is_in_mpi && operation_can_step(context, &following.stored))
    return true;
  following_end();
  return false;
}

#endif
