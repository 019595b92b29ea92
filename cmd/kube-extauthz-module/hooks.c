//go:build linux && cgo

// Envoy's hooks. They are in C because entering Go is most of what a request costs, and most hooks have nothing to do.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "_cgo_export.h"
#include "envoy.h"

#define TEXT(literal) ((text){literal, sizeof(literal) - 1})

// Each entry into Go wakes the runtime's monitor thread, which then polls every 20 µs. Threads inherit their
// timer slack, so Go's get a long one, from the runtime's start until Envoy calls us. See docs/performance.md.
enum { GO_TIMER_SLACK_NS = 5000000 };
static int envoys_timer_slack;

// Envoy's handlers for these run on the stack of whichever thread gets the signal, and would overrun a goroutine's.
// It installs them after Go has started, so Go cannot adapt them. Go's own threads inherit a mask that blocks them.
static const int envoys_signals[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1};
enum { ENVOYS_SIGNAL_COUNT = sizeof envoys_signals / sizeof *envoys_signals };
static sigset_t envoys_signal_mask;

// This is for Envoy's threads, to which Go gives an alternate stack when they enter it.
static void handle_signals_on_alternate_stack(void) {
  for (int i = 0; i < ENVOYS_SIGNAL_COUNT; i++) {
    struct sigaction action;
    if (sigaction(envoys_signals[i], NULL, &action) == 0 && !(action.sa_flags & SA_ONSTACK)) {
      action.sa_flags |= SA_ONSTACK;
      sigaction(envoys_signals[i], &action, NULL);
    }
  }
}

__attribute__((constructor(101))) static void before_go_starts(void) {
  sigset_t blocked;
  sigemptyset(&blocked);
  for (int i = 0; i < ENVOYS_SIGNAL_COUNT; i++) {
    sigaddset(&blocked, envoys_signals[i]);
  }
  pthread_sigmask(SIG_BLOCK, &blocked, &envoys_signal_mask);
  envoys_timer_slack = prctl(PR_GET_TIMERSLACK);
  prctl(PR_SET_TIMERSLACK, (unsigned long)GO_TIMER_SLACK_NS);
}

static bool started;

const char* HOOK(program_init)(void) {
  prctl(PR_SET_TIMERSLACK, (unsigned long)envoys_timer_slack);
  pthread_sigmask(SIG_SETMASK, &envoys_signal_mask, NULL);
  // Before 1.40 the only address to be had is one that a client can set with X-Forwarded-For.
  if (!CALLBACK(http_get_downstream_direct_remote_address)) {
    fputs("kube-extauthz: the module needs Envoy 1.40 or later. With an older Envoy, use \"kube-extauthz serve\".\n", stderr);
    return NULL;
  }
  started = kubeExtauthzStart(CALLBACK(get_concurrency)());
  return started ? "v0.2.0" : NULL;
}

static void* stop(void* nothing) {
  kubeExtauthzStop();
  return nothing;
}

// On the main thread, Go counts on Envoy's alternate stack for its own signals, and Envoy has removed that by now.
__attribute__((destructor)) static void at_exit(void) {
  pthread_t fresh;
  if (started && pthread_create(&fresh, NULL, stop, NULL) == 0) {
    pthread_join(fresh, NULL);
  }
}

const void* HOOK(http_filter_config_new)(void* envoy, text name, text config) {
  handle_signals_on_alternate_stack();
  return (void*)kubeExtauthzNewFilter(config, CALLBACK(is_validation_mode)());
}

const void* HOOK(http_filter_per_route_config_new)(text name, text config) {
  handle_signals_on_alternate_stack();
  return (void*)kubeExtauthzNewRoute(config);
}

void HOOK(http_filter_config_destroy)(const void* filter) { kubeExtauthzRelease((uintptr_t)filter); }
void HOOK(http_filter_per_route_config_destroy)(const void* route) { kubeExtauthzRelease((uintptr_t)route); }

const void* HOOK(http_filter_new)(const void* filter, void* envoy) {
  // By the first request, Envoy has installed its handlers.
  static pthread_once_t first = PTHREAD_ONCE_INIT;
  pthread_once(&first, handle_signals_on_alternate_stack);
  request* r = malloc(sizeof *r);
  if (r) {
    *r = (request){.envoy = envoy, .filter = (uintptr_t)filter};
  }
  return r;
}

void HOOK(http_filter_destroy)(request* r) {
  // Once the call is closed, no goroutine uses the scheduler.
  if (r->call) {
    kubeExtauthzRelease(r->call);
    CALLBACK(http_filter_scheduler_delete)(r->scheduler);
  }
  free(r);
}

void* kube_extauthz_new_scheduler(request* r) { return CALLBACK(http_filter_scheduler_new)(r->envoy); }
void kube_extauthz_wake(void* scheduler) { CALLBACK(http_filter_scheduler_commit)(scheduler, 0); }

static void begin_hook(hook* h, request* r) {
  memset(h, 0, offsetof(hook, room));
  h->request = r;
}

static void edit_headers(const hook* h, int which) {
  for (size_t i = 0; i < h->header_count; i++) {
    CALLBACK(http_set_header)(h->request->envoy, which, h->headers[i].name, h->headers[i].value);
  }
}

static void drain(void* envoy, int body) {
  CALLBACK(http_drain_body)(envoy, body + BUFFERED, SIZE_MAX);
  CALLBACK(http_drain_body)(envoy, body + RECEIVED, SIZE_MAX);
}

// The new body goes where the old one was, since Envoy sends on no buffer that it has not been asked to keep.
static void replace_request_body(void* envoy, text body) {
  int part = CALLBACK(http_get_body_size)(envoy, REQUEST_BODY + BUFFERED) ? BUFFERED : RECEIVED;
  drain(envoy, REQUEST_BODY);
  CALLBACK(http_append_body)(envoy, REQUEST_BODY + part, body);
}

// Returns the order, with PASS for PASS_AND_READ. After a refusal or a reset, Envoy may have destroyed the request.
static enum action carry_out(hook* h) {
  request* r = h->request;
  void* envoy = r->envoy;
  if (h->action >= PASS_AND_READ) {
    r->reply = h->action;
  }
  if (h->action == PASS_AND_READ) {
    h->action = PASS;
  }
  if (h->action < PASS_AND_READ) {
    r->state = h->action;
  }
  if (h->metadata.length) {
    CALLBACK(http_set_dynamic_metadata_struct)(envoy, TEXT("envoy.filters.http.ext_authz"), h->metadata);
  }
  switch (h->action) {
  case PASS:
    edit_headers(h, REQUEST_HEADERS);
    if (h->body.length) {
      replace_request_body(envoy, h->body);
    }
    break;
  case FORWARD:
  case FORWARD_WITHOUT_BODY:
    edit_headers(h, REPLY_HEADERS);
    if (h->body.length) {
      CALLBACK(http_append_body)(envoy, REPLY_BODY + BUFFERED, h->body);
    }
    break;
  case REFUSE:
    CALLBACK(http_send_response)(envoy, h->status, h->headers, h->header_count, h->body, TEXT("kube_extauthz_denied"));
    break;
  case REFUSE_CALL:
    CALLBACK(http_send_response_headers)(envoy, h->headers, h->header_count, true);
    break;
  case READ_BODY: {
    // A limit of 0 is none.
    uint64_t limit = CALLBACK(http_get_buffer_limit)(envoy);
    if (limit && limit < r->max_body_bytes) {
      CALLBACK(http_set_buffer_limit)(envoy, r->max_body_bytes);
    }
    break;
  }
  case WAIT:
  case HOLD:
  case PASS_AND_READ:
    break;
  case RESET:
    CALLBACK(http_filter_reset_stream)(envoy, LOCAL_RESET, TEXT("kube_extauthz_access_ended"));
    break;
  case NO_ORDER:
    CALLBACK(http_filter_reset_stream)(envoy, LOCAL_RESET, TEXT("kube_extauthz_failed"));
    break;
  }
  free(h->overflow);
  return h->action;
}

static bool attribute(void* envoy, int which, text* value) {
  return CALLBACK(http_filter_get_attribute_string)(envoy, which, value) && value->length;
}

static void describe_connection(void* envoy, incoming* in) {
  // A client of a Unix socket can name itself "10.0.0.1:80". Under the PROXY protocol the peer is a balancer, and the
  // only sign is that Envoy names another source. It may also have that from X-Forwarded-For, so we take neither.
  uint64_t port;
  text peer, source;
  if (CALLBACK(http_filter_get_attribute_int)(envoy, DESTINATION_PORT, &port) && attribute(envoy, SOURCE_ADDRESS, &source) &&
      CALLBACK(http_get_downstream_direct_remote_address)(envoy, &peer) && peer.length == source.length &&
      !memcmp(peer.start, source.start, peer.length)) {
    in->peer = peer;
  }
  if (attribute(envoy, PEER_DIGEST, &in->certificate_digest) && !attribute(envoy, PEER_URI, &in->principal) &&
      !attribute(envoy, PEER_DNS_NAME, &in->principal)) {
    attribute(envoy, PEER_SUBJECT, &in->principal);
  }
}

int HOOK(http_filter_request_headers)(void* envoy, request* r, bool ended) {
  enum { USUAL_HEADERS = 64 };
  header usual[USUAL_HEADERS];
  incoming in = {.header_count = CALLBACK(http_get_headers_size)(envoy, REQUEST_HEADERS)};
  in.headers = in.header_count <= USUAL_HEADERS ? usual : calloc(in.header_count, sizeof(header));
  in.route = (uintptr_t)CALLBACK(get_most_specific_route_config)(envoy);
  describe_connection(envoy, &in);
  CALLBACK(http_get_filter_state_bytes)(envoy, TEXT("kube_extauthz.claims"), &in.claims);

  hook h;
  begin_hook(&h, r);
  r->ended = ended;
  if (in.headers && CALLBACK(http_get_headers)(envoy, REQUEST_HEADERS, in.headers)) {
    kubeExtauthzBegin(&h, &in);
  }
  if (in.headers != usual) {
    free(in.headers);
  }
  return carry_out(&h) == PASS ? CONTINUE : STOP;
}

// Lists the pieces of one of the two bodies, or returns NULL. The caller frees the list.
static text* pieces_of(void* envoy, int body, bool received_is_buffer, size_t* count) {
  size_t buffered = CALLBACK(http_get_body_chunks_size)(envoy, body + BUFFERED);
  size_t received = received_is_buffer ? 0 : CALLBACK(http_get_body_chunks_size)(envoy, body + RECEIVED);
  text* pieces = calloc(buffered + received + 1, sizeof(text));
  if (pieces && (!buffered || CALLBACK(http_get_body_chunks)(envoy, body + BUFFERED, pieces)) &&
      (!received || CALLBACK(http_get_body_chunks)(envoy, body + RECEIVED, pieces + buffered))) {
    *count = buffered + received;
    return pieces;
  }
  free(pieces);
  return NULL;
}

// Hands Go the body once it has ended, or is too large. Returns the request's state.
static enum action offer_body(request* r) {
  // After a filter that held the body too, what we receive is the buffer itself.
  bool same = CALLBACK(http_received_buffered_request_body)(r->envoy);
  size_t size = CALLBACK(http_get_body_size)(r->envoy, REQUEST_BODY + BUFFERED) + (same ? 0 : CALLBACK(http_get_body_size)(r->envoy, REQUEST_BODY + RECEIVED));
  if (!r->ended && size <= r->max_body_bytes) {
    return READ_BODY;
  }
  size_t count = 0;
  text* pieces = pieces_of(r->envoy, REQUEST_BODY, same, &count);
  hook h;
  begin_hook(&h, r);
  if (pieces) {
    kubeExtauthzBody(&h, pieces, count);
  }
  free(pieces);
  return carry_out(&h);
}

static enum action more_arrives(request* r, bool ended) {
  r->ended = ended;
  return r->state == READ_BODY ? offer_body(r) : r->state;
}

int HOOK(http_filter_request_body)(void* envoy, request* r, bool ended) {
  switch (more_arrives(r, ended)) {
  case PASS:
    return CONTINUE;
  case READ_BODY:
    return STOP_AND_BUFFER;
  case WAIT:
    return STOP_AND_WATERMARK;
  default:
    return STOP_AND_DISCARD;
  }
}

int HOOK(http_filter_request_trailers)(void* envoy, request* r) { return more_arrives(r, true) == PASS ? CONTINUE : STOP; }

// We leave nothing of a reply in Envoy, so whatever is there is another filter's.
static bool another_holds_reply(request* r) {
  return r->reply != NO_ORDER &&
         (CALLBACK(http_get_body_size)(r->envoy, REPLY_BODY + BUFFERED) || CALLBACK(http_get_headers_size)(r->envoy, REPLY_TRAILERS));
}

void HOOK(http_filter_scheduled)(void* envoy, request* r, uint64_t event) {
  if (r->state != WAIT && r->state != PASS) {
    return;
  }
  hook h;
  begin_hook(&h, r);
  kubeExtauthzResume(&h, another_holds_reply(r));
  enum action state = carry_out(&h);
  if (state == READ_BODY) {
    state = offer_body(r);
  }
  if (state == PASS) {
    CALLBACK(http_filter_continue_decoding)(envoy);
  } else if (state == FORWARD) {
    CALLBACK(http_filter_continue_encoding)(envoy);
  }
}

// Lists headers or trailers, or returns NULL. The caller frees the list.
static header* headers_of(void* envoy, int which, size_t* count) {
  *count = CALLBACK(http_get_headers_size)(envoy, which);
  header* headers = calloc(*count + 1, sizeof(header));
  if (headers && !CALLBACK(http_get_headers)(envoy, which, headers)) {
    free(headers);
    return NULL;
  }
  return headers;
}

int HOOK(http_filter_response_headers)(void* envoy, request* r, bool ended) {
  if (r->reply != PASS_AND_READ) {
    return CONTINUE;
  }
  size_t count;
  header* headers = headers_of(envoy, REPLY_HEADERS, &count);
  hook h;
  begin_hook(&h, r);
  if (headers) {
    kubeExtauthzReplyHeaders(&h, headers, count, ended);
  }
  free(headers);
  return carry_out(&h) == FORWARD_WITHOUT_BODY ? CONTINUE : STOP;
}

// Takes all of the reply's body out of Envoy, so that nothing reaches the caller but what Go sends.
static enum action offer_reply(request* r, bool ended) {
  if (r->reply == FORWARD_WITHOUT_BODY) {
    drain(r->envoy, REPLY_BODY);
    return FORWARD_WITHOUT_BODY;
  }
  size_t count = 0;
  text* pieces = pieces_of(r->envoy, REPLY_BODY, CALLBACK(http_received_buffered_response_body)(r->envoy), &count);
  hook h;
  begin_hook(&h, r);
  if (pieces) {
    kubeExtauthzReplyBody(&h, pieces, count, ended);
  }
  free(pieces);
  drain(r->envoy, REPLY_BODY);
  return carry_out(&h);
}

int HOOK(http_filter_response_body)(void* envoy, request* r, bool ended) {
  if (r->reply == NO_ORDER) {
    return CONTINUE;
  }
  return offer_reply(r, ended) == FORWARD_WITHOUT_BODY ? CONTINUE : STOP_AND_WATERMARK;
}

int HOOK(http_filter_response_trailers)(void* envoy, request* r) {
  if (r->reply == NO_ORDER) {
    return CONTINUE;
  }
  // One at a time, since a removal frees the names that a list points to.
  size_t count;
  for (header* trailers; (trailers = headers_of(envoy, REPLY_TRAILERS, &count)); free(trailers)) {
    if (!count || !CALLBACK(http_set_header)(envoy, REPLY_TRAILERS, trailers[0].name, (text){0})) {
      free(trailers);
      break;
    }
  }
  return offer_reply(r, true) == FORWARD_WITHOUT_BODY ? CONTINUE : STOP;
}

// Envoy insists on these. The callouts never come, as we start none.
int HOOK(http_filter_local_reply)(void* envoy, request* r, uint32_t status, text details, bool resets) { return CONTINUE; }
void HOOK(http_filter_stream_complete)(void* envoy, request* r) {}
void HOOK(http_filter_downstream_above_write_buffer_high_watermark)(void* envoy, request* r) {}
void HOOK(http_filter_downstream_below_write_buffer_low_watermark)(void* envoy, request* r) {}
void HOOK(http_filter_http_callout_done)(void) {}
void HOOK(http_filter_http_stream_headers)(void) {}
void HOOK(http_filter_http_stream_data)(void) {}
void HOOK(http_filter_http_stream_trailers)(void) {}
void HOOK(http_filter_http_stream_complete)(void) {}
void HOOK(http_filter_http_stream_reset)(void) {}
