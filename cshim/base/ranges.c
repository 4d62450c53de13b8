#include "base/ranges.h"

#include "base/memory.h"

struct range range_outer_pages(struct range range) {
  int64_t mask = (int64_t)page_bytes() - 1;
  return (struct range){range.low & ~mask, (range.high + mask) & ~mask};
}

struct range range_inner_pages(struct range range) {
  int64_t mask = (int64_t)page_bytes() - 1;
  return (struct range){(range.low + mask) & ~mask, range.high & ~mask};
}

bool ranges_add(struct ranges *ranges, struct range range) {
  struct range *last = ranges->count ? range_at(ranges, ranges->count - 1) : NULL;
  if (range.low >= range.high)
    return true;
  if (last && last->low <= range.low && range.low <= last->high) {
    last->high = MAX(last->high, range.high);
    return true;
  }
  if (!scratch_reserve(&ranges->items, (ranges->count + 1) * sizeof range))
    return false;
  *range_at(ranges, ranges->count++) = range;
  return true;
}

/* Shell's sort, because qsort() allocates. */
static void sort(struct range *items, size_t count) {
  for (size_t gap = count / 2; gap; gap = gap == 2 ? 1 : gap * 5 / 11)
    for (size_t i = gap; i < count; i++) {
      struct range moving = items[i];
      size_t place = i;
      for (; place >= gap && items[place - gap].low > moving.low; place -= gap)
        items[place] = items[place - gap];
      items[place] = moving;
    }
}

void ranges_normalize(struct ranges *ranges) {
  size_t count = ranges->count;
  sort(ranges->items.data, count);
  ranges->count = 0;
  for (size_t i = 0; i < count; i++)
    ranges_add(ranges, *range_at(ranges, i));
}

bool ranges_touch(const struct ranges *ranges, struct range range) {
  size_t first = 0;
  for (size_t last = ranges->count; first < last;) {
    size_t middle = (first + last) / 2;
    if (range_at(ranges, middle)->high > range.low)
      last = middle;
    else
      first = middle + 1;
  }
  return first < ranges->count && ranges_meet(*range_at(ranges, first), range);
}

void ranges_subtract(const struct ranges *ranges, const struct ranges *without,
                     struct ranges *rest) {
  rest->count = 0;
  for (size_t i = 0, first = 0; i < ranges->count; i++) {
    struct range left = *range_at(ranges, i);
    while (first < without->count && range_at(without, first)->high <= left.low)
      first++;
    for (size_t j = first; j < without->count && ranges_meet(*range_at(without, j), left); j++) {
      ranges_add(rest, (struct range){left.low, range_at(without, j)->low});
      left.low = range_at(without, j)->high;
    }
    ranges_add(rest, left);
  }
}
