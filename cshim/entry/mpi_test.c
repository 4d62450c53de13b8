/* The wrappers of the tests and waits that a loop gives the same requests again and again. */
#include "check/outputs.h"
#include "record/request_list.h"
#include "wrappers.h"

HOT_WRAPPER WRAPPER(Test, request, flag, status) {
  struct request_set own;
  struct request_set *set = request_list_begin(&own, call, CALL_Test, CALL_POLLS, 1, request);
  int result = REAL(call, Test)(set->handles, flag, request_set_statuses(set, status));
  return request_list_end(set, result, all_if(result, flag), NULL);
}

FAST_WRAPPER WRAPPER(Testall, count, requests, flag, statuses) {
  struct request_set own;
  struct request_set *set =
      request_list_begin(&own, call, CALL_Testall, CALL_POLLS, count, requests);
  OUTPUTS_CHECK(call, set->outermost, Testall, count, (uintptr_t)requests, (uintptr_t)flag,
                (uintptr_t)statuses);
  int result = REAL(call, Testall)(count, set->handles, flag, request_set_statuses(set, statuses));
  return request_list_end(set, result, all_if(result, flag), NULL);
}

FAST_WRAPPER WRAPPER(Testany, count, requests, position, flag, status) {
  struct request_set own;
  struct request_set *set =
      request_list_begin(&own, call, CALL_Testany, CALL_POLLS, count, requests);
  OUTPUTS_CHECK(call, set->outermost, Testany, count, (uintptr_t)requests, (uintptr_t)position,
                (uintptr_t)flag, (uintptr_t)status);
  int result =
      REAL(call, Testany)(count, set->handles, position, flag, request_set_statuses(set, status));
  return request_list_end(set, result, all_if(result, flag) && one_if(result, position), position);
}

FAST_WRAPPER WRAPPER(Testsome, count, requests, done, positions, statuses) {
  struct request_set own;
  struct request_set *set =
      request_list_begin(&own, call, CALL_Testsome, CALL_POLLS, count, requests);
  OUTPUTS_CHECK(call, set->outermost, Testsome, count, (uintptr_t)requests, (uintptr_t)done,
                (uintptr_t)positions, (uintptr_t)statuses);
  int result = REAL(call, Testsome)(count, set->handles, done, positions,
                                    request_set_statuses(set, statuses));
  OUTPUTS_CHECK_WRITTEN(call, set->outermost, Testsome, some_if(result, done), count,
                        (uintptr_t)requests, (uintptr_t)done, (uintptr_t)positions,
                        (uintptr_t)statuses);
  return request_list_end(set, result, some_if(result, done), positions);
}

FAST_WRAPPER WRAPPER(Waitany, count, requests, position, status) {
  struct request_set own;
  struct request_set *set = request_list_begin(&own, call, CALL_Waitany, 0, count, requests);
  OUTPUTS_CHECK(call, set->outermost, Waitany, count, (uintptr_t)requests, (uintptr_t)position,
                (uintptr_t)status);
  int result =
      REAL(call, Waitany)(count, set->handles, position, request_set_statuses(set, status));
  return request_list_end(set, result, one_if(result, position), position);
}

FAST_WRAPPER WRAPPER(Waitsome, count, requests, done, positions, statuses) {
  struct request_set own;
  struct request_set *set = request_list_begin(&own, call, CALL_Waitsome, 0, count, requests);
  OUTPUTS_CHECK(call, set->outermost, Waitsome, count, (uintptr_t)requests, (uintptr_t)done,
                (uintptr_t)positions, (uintptr_t)statuses);
  int result = REAL(call, Waitsome)(count, set->handles, done, positions,
                                    request_set_statuses(set, statuses));
  OUTPUTS_CHECK_WRITTEN(call, set->outermost, Waitsome, some_if(result, done), count,
                        (uintptr_t)requests, (uintptr_t)done, (uintptr_t)positions,
                        (uintptr_t)statuses);
  return request_list_end(set, result, some_if(result, done), positions);
}
