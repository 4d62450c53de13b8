/* Areas, against a flag for each of their bytes. */
#include "property.h"
#include "random_buffer.h"

#include "record/area.h"

enum { USERS = 12, ARENA = 1 << 20 };

static struct user {
  struct area *area;
  struct random_buffer buffer;
  enum mpidbg_role role;
  bool is_in_flight;
} users[USERS];

static bool share_a_byte(const struct user *one, const struct user *other) {
  for (int at = 0; at < ARENA_BYTES; at++)
    if (one->buffer.has[at] && other->buffer.has[at])
      return true;
  return false;
}

static void check_against_others(const struct user *user) {
  bool clashes = false;
  for (const struct user *other = users; other < users + USERS; other++)
    clashes |= other->is_in_flight && share_a_byte(user, other) && (user->role == MPIDBG_ROLE_RECV || other->role == MPIDBG_ROLE_RECV);
  CHECK(area_is_busy(user->area, user->role) == clashes);
  CHECK(areas_may_meet((struct range){user->buffer.footprint.low, user->buffer.footprint.low + 1}));
}

PROPERTY(an_area_that_is_apart_knows_of_every_clash) {
  int checked = 0;
  for (int round = 0; round < 20; round++) {
    for (int i = 0; i < USERS; i++)
      if (i % 2)
        users[i].buffer = users[i - 1].buffer;
      else
        random_buffer_init(&users[i].buffer, ARENA);
    for (int step = 0; step < 100; step++) {
      int64_t i = random_between(0, USERS - 1);
      struct user *user = &users[i];
      if (user->is_in_flight) {
        CHECK(area_is_apart(user->area));
        user->area->in_flight[user->role]--;
        user->is_in_flight = false;
      } else if (!area_is_apart(user->area) || one_in(4)) {
        area_drop(user->area);
        user->role = one_in(2);
        user->area = area_find(&user->buffer.footprint, 1 + i / 2, user->role, one_in(2));
      } else {
        check_against_others(user);
        checked++;
        user->area->in_flight[user->role]++;
        user->is_in_flight = true;
      }
    }
    for (int i = 0; i < USERS; i++)
      area_drop(users[i].area);
    for (int i = 0; i < USERS; i += 2)
      random_buffer_deinit(&users[i].buffer);
    memset(users, 0, sizeof users);
    CHECK(!areas_may_meet((struct range){ARENA, ARENA + ARENA_BYTES}));
  }
  CHECK(checked > 100);
}
