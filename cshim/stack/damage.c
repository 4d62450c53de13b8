#include "stack/damage.h"

#include "stack/frame_rules.h"
#include "stack/incident.h"

enum weight { OF_NOTHING, OF_NO_TABLE, OF_OTHER_STACK, OF_PLAIN_DAMAGE };

static THREAD_LOCAL struct {
  struct mpidbg_damage damage;
  enum weight weight;
} noted;

/* makecontext() returns to the start of a function, so the table before it misleads the walk. */
static bool has_made_up_frame(const struct stack *stack) {
  for (unsigned i = 1; i < stack->depth; i++)
    if (function_at(stack->frames[i].pc) == stack->frames[i].pc)
      return true;
  return false;
}

void damage_describe(struct mpidbg_damage *damage, const struct stack *stack) {
  if (!stack->flaw || has_made_up_frame(stack))
    return;
  damage->flaw = stack->flaw;
  damage->word = stack->flawed_word;
  incident_trace(&damage->trace, stack);
  damage->trace.depth -= stack->flaw == MPIDBG_FLAW_NO_TABLE; /* that frame is the word itself */
}

static enum weight weight_of(const struct stack *stack) {
  if (stack->flaw == MPIDBG_FLAW_NO_TABLE)
    return OF_NO_TABLE;
  return stack_may_be_threads(stack->frames[0].sp) ? OF_PLAIN_DAMAGE : OF_OTHER_STACK;
}

void damage_note(const struct stack *stack) {
  if (!stack->flaw || !self.call || !self.record || noted.weight == OF_PLAIN_DAMAGE)
    return;
  enum weight weight = weight_of(stack);
  bool is_known = weight == noted.weight && stack->flawed_word == noted.damage.word;
  if (weight < noted.weight || is_known || has_made_up_frame(stack))
    return;
  damage_describe(&noted.damage, stack);
  noted.damage.call = self.record->calls + 1;
  noted.weight = weight;
}

const struct mpidbg_damage *damage_noted(void) { return &noted.damage; }

bool damage_may_be_at(const uintptr_t *slot) {
  return noted.weight == OF_PLAIN_DAMAGE || (noted.weight && *slot == noted.damage.word);
}
