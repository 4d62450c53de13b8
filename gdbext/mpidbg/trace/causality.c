/* Plays a run again from its trace, each rank for as long as what it waits for has been sent.
 *
 * If ranks are stopped at their first differences, then those that get there did so without hearing
 * of another's: a difference began there. If ranks are stopped at their wildcards, then whatever
 * else has been sent to them by then could have been taken instead.
 *
 * Messages are only counted, so a rank may at times get further than it could, but never less far.
 */
#include "kernel.h"

#include <stdlib.h>

enum { TAGS = 1021, ANY_TAG = TAGS, FIRST_MASK = 511 };

/* With regard to its cursor's event. */
enum state { PAST, BEFORE, WITHIN };

struct player {
  struct cursor *cursor; /* NULL for a rank without a trace */
  uint64_t stop;         /* the position that it stops at */
  uint64_t wildcards;
  uint64_t state;
};

struct key {
  uint64_t group; /* a collective's communicator, or 0 for a message */
  uint64_t channel;
  uint64_t taker; /* one more than the rank that counts here what it has taken; 0 for all given */
};

struct counter {
  struct key key;
  uint64_t count; /* 0 in an empty one */
};

struct game {
  struct player *players;
  uint64_t size;
  struct counter *counters;
  size_t mask, used;
  bool is_out_of_memory;
  bool seeks_rivals;
};

static struct counter *find(const struct game *game, struct key key) {
  uint64_t hash = (key.group + key.channel * 0xff51afd7ed558ccdU + key.taker) * 0x9e3779b97f4a7c15U;
  for (size_t at = hash >> 32;; at++) {
    struct counter *counter = &game->counters[at & game->mask];
    if (!counter->count || !memcmp(&counter->key, &key, sizeof key))
      return counter;
  }
}

static bool grow(struct game *game) {
  struct game larger = *game;
  larger.mask = 2 * game->mask + 1;
  if (!(larger.counters = calloc(larger.mask + 1, sizeof(struct counter))))
    return !(game->is_out_of_memory = true);
  for (size_t i = 0; game->counters && i <= game->mask; i++)
    if (game->counters[i].count)
      *find(&larger, game->counters[i].key) = game->counters[i];
  free(game->counters);
  *game = larger;
  return true;
}

static void add_one(struct game *game, struct key key) {
  if (2 * game->used > game->mask && !grow(game))
    return;
  struct counter *counter = find(game, key);
  counter->key = key;
  game->used += !counter->count++;
}

static struct key taken_by(struct key key, uint64_t rank) {
  key.taker = rank + 1;
  return key;
}

static struct key taken_by_name(struct key key) {
  key.taker = UINT64_MAX;
  return key;
}

/* Whether `givers` have each given one more than the rank has taken. */
static bool has_more(const struct game *game, struct key key, uint64_t rank, uint64_t givers) {
  return find(game, key)->count >= givers * (find(game, taken_by(key, rank))->count + 1);
}

static struct key message_key(const struct role *role, uint64_t source, uint64_t target,
                              uint64_t tag) {
  return (struct key){role->comm_size & 1023, (source << 20 | target) << 11 | tag << 1, 0};
}

static struct key collective_key(const struct role *role, const uint64_t *words) {
  return (struct key){words[MPIDBG_WORD_TAG], words[MPIDBG_WORD_PEER] << 4 | role->order << 1 | 1,
                      0};
}

/* The rank that an event names, or `size` if that has no trace. */
static uint64_t peer_of(const struct game *game, const uint64_t *words) {
  uint64_t peer = words[MPIDBG_WORD_PEER] - MPIDBG_PARTY_RANK_0;
  return peer < game->size && game->players[peer].cursor ? peer : game->size;
}

/* What an event waits for. False if it waits for nothing. */
static bool need_of(const struct game *game, uint64_t rank, const struct role *role,
                    const uint64_t *words, struct key *key, uint64_t *givers) {
  *givers = role->order && role->order != FROM_ROOT ? role->comm_size : 1;
  if (is_match(role->step))
    *key = message_key(role, peer_of(game, words), rank, words[MPIDBG_WORD_TAG] % TAGS);
  else
    *key = collective_key(role, words);
  if (is_match(role->step))
    return peer_of(game, words) < game->size;
  return role->order && key->group && (role->step == MPIDBG_STEP_RESULT || role->order == BARRIER);
}

static bool can_pass(const struct game *game, uint64_t rank, const struct role *role,
                     const uint64_t *words) {
  struct key key;
  uint64_t givers = 0;
  return !need_of(game, rank, role, words, &key, &givers) || has_more(game, key, rank, givers);
}

static void give(struct game *game, uint64_t rank, const struct role *role, const uint64_t *words) {
  uint64_t peer = peer_of(game, words);
  game->players[rank].wildcards += !!(role->marks & (MPIDBG_MARK_ANY_SOURCE | MPIDBG_MARK_ANY_TAG));
  if (role->marks & MPIDBG_MARK_SENDS && peer < game->size) {
    add_one(game, message_key(role, rank, peer, words[MPIDBG_WORD_TAG] % TAGS));
    if (game->seeks_rivals)
      add_one(game, message_key(role, rank, peer, ANY_TAG));
  } else if (role->order && (role->order != FROM_ROOT || peer == rank)) {
    add_one(game, collective_key(role, words));
  }
}

static void take(struct game *game, uint64_t rank, const struct role *role, const uint64_t *words) {
  struct key key;
  uint64_t givers = 0;
  game->players[rank].state = PAST;
  if (!need_of(game, rank, role, words, &key, &givers) || role->step == MPIDBG_STEP_FOUND)
    return;
  add_one(game, taken_by(key, rank));
  if (!game->seeks_rivals || !is_match(role->step))
    return;
  struct key any = message_key(role, peer_of(game, words), rank, ANY_TAG);
  add_one(game, taken_by(any, rank));
  if (!(role->marks & MPIDBG_MARK_ANY_SOURCE)) {
    add_one(game, taken_by_name(key));
    add_one(game, taken_by_name(any));
  }
}

static bool is_choice(const struct role *role) {
  return is_match(role->step) && role->marks & MPIDBG_MARK_ANY_SOURCE;
}

/* Returns whether it has moved. */
static bool play(struct game *game, uint64_t rank) {
  struct player *player = &game->players[rank];
  struct cursor *cursor = player->cursor;
  bool has_moved = false;
  while (cursor && (player->state != PAST || advance(cursor))) {
    const struct role *role = role_of(cursor);
    if (cursor->position >= player->stop) {
      player->state = BEFORE;
      break;
    }
    if (player->state == PAST && is_posting(role->step))
      give(game, rank, role, words_of(cursor));
    has_moved |= player->state == PAST;
    player->state = WITHIN;
    if ((game->seeks_rivals && is_choice(role)) || !can_pass(game, rank, role, words_of(cursor)))
      break;
    take(game, rank, role, words_of(cursor));
    has_moved = true;
  }
  return has_moved;
}

/* To and fro, so that a pipeline moves in either direction. */
static void play_all(struct game *game) {
  for (bool has_moved = true, is_backwards = false; has_moved && !game->is_out_of_memory;
       is_backwards = !is_backwards) {
    has_moved = false;
    for (uint64_t i = 0; i < game->size; i++)
      has_moved |= play(game, is_backwards ? game->size - 1 - i : i);
  }
}

/* A rank's first difference, as each run has it. */
struct claim {
  const struct role *roles[2]; /* NULL where the run has ended */
  uint64_t words[2][MPIDBG_WORD_COUNT];
  uint64_t is_origin;
};

/* False without memory, like the next. */
bool find_origins(struct player *players, uint64_t size, struct claim *claims) {
  struct game game = {players, size, .mask = FIRST_MASK};
  if (!grow(&game))
    return false;
  play_all(&game);
  for (uint64_t rank = 0; rank < size; rank++) {
    const struct player *player = &players[rank];
    struct claim *claim = &claims[rank];
    claim->is_origin = player->cursor && event_at(player->cursor).position >= player->stop;
    for (int run = 0; run < 2; run++)
      claim->is_origin &= !claim->roles[run] || is_posting(claim->roles[run]->step) ||
                          can_pass(&game, rank, claim->roles[run], claim->words[run]);
  }
  free(game.counters);
  return !game.is_out_of_memory;
}

struct contest {
  struct event event;
  uint64_t rank, wildcard, rivals;
  uint64_t nth; /* message on its channel */
};

static struct contest contest_of(const struct game *game, uint64_t rank) {
  const struct player *player = &game->players[rank];
  const struct role *role = role_of(player->cursor);
  const uint64_t *words = words_of(player->cursor);
  uint64_t taken = peer_of(game, words), tag = words[MPIDBG_WORD_TAG] % TAGS;
  struct contest contest = {
      event_at(player->cursor), rank, player->wildcards - words[MPIDBG_MATCH_OVERTAKEN], 0,
      find(game, taken_by(message_key(role, taken, rank, tag), rank))->count + 1};
  if (role->marks & MPIDBG_MARK_ANY_TAG)
    tag = ANY_TAG;
  for (uint64_t source = 0; taken < game->size && source < game->size; source++) {
    struct key key = message_key(role, source, rank, tag);
    /* A request's rival may since have gone to a receive that names its source. */
    bool is_rival = has_more(game, key, rank, 1) ||
                    (role->marks & MPIDBG_MARK_REQUEST && find(game, taken_by_name(key))->count);
    contest.rivals += source != taken && is_rival;
  }
  return contest;
}

/* The first wildcards that had rivals, among the first `*count` of them all. */
bool find_contests(struct player *players, uint64_t size, struct contest *contests,
                   uint64_t *count) {
  struct game game = {players, size, .mask = FIRST_MASK, .seeks_rivals = true};
  uint64_t left = *count;
  *count = 0;
  if (!grow(&game))
    return false;
  for (bool has_moved = true; has_moved && !game.is_out_of_memory;) {
    play_all(&game);
    has_moved = false;
    for (uint64_t rank = 0; rank < size && left; rank++) {
      struct cursor *cursor = players[rank].cursor;
      if (players[rank].state != WITHIN ||
          !can_pass(&game, rank, role_of(cursor), words_of(cursor)))
        continue;
      contests[*count] = contest_of(&game, rank);
      *count += contests[*count].rivals > 0;
      take(&game, rank, role_of(cursor), words_of(cursor));
      has_moved = true;
      left--;
    }
  }
  free(game.counters);
  return !game.is_out_of_memory;
}
