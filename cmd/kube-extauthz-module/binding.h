// What the binding's C and Go halves share.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// These have the layout of Envoy's buffers and headers, and of Go's string and attributes.Header.
typedef struct {
  const char* start;
  size_t length;
} text;

typedef struct {
  text name;
  text value;
} header;

// The numbers of module.Action. A request's state is its last order, and so is that of its reply.
enum action { NO_ORDER, PASS, REFUSE, REFUSE_CALL, READ_BODY, WAIT, RESET, PASS_AND_READ, HOLD, FORWARD, FORWARD_WITHOUT_BODY };

// One request. Only its worker touches it.
typedef struct {
  void* envoy;
  // Handles of Go's values. call is 0, and scheduler NULL, unless the request outlasts its first hook.
  uintptr_t filter;
  uintptr_t call;
  void* scheduler;
  enum action state;
  bool ended;
  // reply stays NO_ORDER unless the backend's answer goes through Go.
  enum action reply;
  size_t max_body_bytes;
} request;

// module.Incoming.
typedef struct {
  header* headers;
  size_t header_count;
  text peer;
  text principal;
  text certificate_digest;
  text claims;
  uintptr_t route;
} incoming;

// One call into Go, which writes its module.Order here.
typedef struct {
  request* request;
  enum action action;
  uint32_t status;
  // A header whose value starts at NULL is to be removed.
  header* headers;
  size_t header_count;
  text body;
  text metadata;
  // The headers and all text are in room, or else in overflow, which is from malloc.
  void* overflow;
  header room[64];
} hook;

void* kube_extauthz_new_scheduler(request* r);
void kube_extauthz_wake(void* scheduler);
