/* The wrappers of the tests and waits that a loop gives the same requests again and again. */
#include "record/request_list.h"
#include "wrappers.h"

HOT_WRAPPER int wrap_Test(struct call *call, MPI_Request *request, int *flag, MPI_Status *status) {
  struct request_set own;
  struct request_set *set = request_list_begin(&own, call, CALL_Test, CALL_POLLS, 1, request);
  int result = REAL(call, Test)(set->handles, flag, request_set_statuses(set, status));
  return request_list_end(set, result, all_if(result, flag), NULL);
}

FAST_WRAPPER int wrap_Testall(struct call *call, int count, MPI_Request requests[], int *flag,
                              MPI_Status *statuses) {
  struct request_set own;
  struct request_set *set =
      request_list_begin(&own, call, CALL_Testall, CALL_POLLS, count, requests);
  int result = REAL(call, Testall)(count, set->handles, flag, request_set_statuses(set, statuses));
  return request_list_end(set, result, all_if(result, flag), NULL);
}

FAST_WRAPPER int wrap_Testany(struct call *call, int count, MPI_Request requests[], int *position,
                              int *flag, MPI_Status *status) {
  struct request_set own;
  struct request_set *set =
      request_list_begin(&own, call, CALL_Testany, CALL_POLLS, count, requests);
  int result =
      REAL(call, Testany)(count, set->handles, position, flag, request_set_statuses(set, status));
  return request_list_end(set, result, all_if(result, flag) && one_if(result, position), position);
}

FAST_WRAPPER int wrap_Testsome(struct call *call, int count, MPI_Request requests[], int *done,
                               int positions[], MPI_Status *statuses) {
  struct request_set own;
  struct request_set *set =
      request_list_begin(&own, call, CALL_Testsome, CALL_POLLS, count, requests);
  int result = REAL(call, Testsome)(count, set->handles, done, positions,
                                    request_set_statuses(set, statuses));
  return request_list_end(set, result, some_if(result, done), positions);
}

FAST_WRAPPER int wrap_Waitany(struct call *call, int count, MPI_Request requests[], int *position,
                              MPI_Status *status) {
  struct request_set own;
  struct request_set *set = request_list_begin(&own, call, CALL_Waitany, 0, count, requests);
  int result =
      REAL(call, Waitany)(count, set->handles, position, request_set_statuses(set, status));
  return request_list_end(set, result, one_if(result, position), position);
}

FAST_WRAPPER int wrap_Waitsome(struct call *call, int count, MPI_Request requests[], int *done,
                               int positions[], MPI_Status *statuses) {
  struct request_set own;
  struct request_set *set = request_list_begin(&own, call, CALL_Waitsome, 0, count, requests);
  int result = REAL(call, Waitsome)(count, set->handles, done, positions,
                                    request_set_statuses(set, statuses));
  return request_list_end(set, result, some_if(result, done), positions);
}
