// The part of Envoy's ABI for dynamic modules that the binding uses, as of Envoy 1.40.
#pragma once

#include "binding.h"

#define CALLBACK(name) envoy_dynamic_module_callback_##name
#define HOOK(name) envoy_dynamic_module_on_##name

// Envoy's numbers.
enum { REQUEST_HEADERS = 0, REPLY_HEADERS = 2, REPLY_TRAILERS = 3 };
// Each of the two bodies has what the last event brought, and what Envoy has buffered.
enum { REQUEST_BODY = 0, REPLY_BODY = 2 };
enum { RECEIVED = 0, BUFFERED = 1 };
enum { CONTINUE = 0, STOP = 1 };
enum { STOP_AND_BUFFER = 1, STOP_AND_WATERMARK = 2, STOP_AND_DISCARD = 3 };
enum { LOCAL_RESET = 0 };
enum { SOURCE_ADDRESS = 24, DESTINATION_PORT = 27, PEER_SUBJECT = 33, PEER_DNS_NAME = 35, PEER_URI = 37, PEER_DIGEST = 38 };

// All are weak, so that the library loads in an Envoy that lacks one, and can say which release it needs.
#define WEAK __attribute__((weak))

WEAK uint32_t CALLBACK(get_concurrency)(void);
WEAK bool CALLBACK(is_validation_mode)(void);
WEAK const void* CALLBACK(get_most_specific_route_config)(void* filter);

WEAK size_t CALLBACK(http_get_headers_size)(void* filter, int which);
WEAK bool CALLBACK(http_get_headers)(void* filter, int which, header* headers);
WEAK bool CALLBACK(http_set_header)(void* filter, int which, text name, text value);

WEAK bool CALLBACK(http_get_downstream_direct_remote_address)(void* filter, text* address);
WEAK bool CALLBACK(http_filter_get_attribute_string)(void* filter, int attribute, text* value);
WEAK bool CALLBACK(http_filter_get_attribute_int)(void* filter, int attribute, uint64_t* value);
WEAK bool CALLBACK(http_get_filter_state_bytes)(void* filter, text key, text* value);
WEAK void CALLBACK(http_set_dynamic_metadata_struct)(void* filter, text space, text encoded);

WEAK size_t CALLBACK(http_get_body_size)(void* filter, int which);
WEAK size_t CALLBACK(http_get_body_chunks_size)(void* filter, int which);
WEAK bool CALLBACK(http_get_body_chunks)(void* filter, int which, text* chunks);
WEAK bool CALLBACK(http_received_buffered_request_body)(void* filter);
WEAK bool CALLBACK(http_received_buffered_response_body)(void* filter);
WEAK bool CALLBACK(http_append_body)(void* filter, int which, text data);
WEAK bool CALLBACK(http_drain_body)(void* filter, int which, size_t bytes);
WEAK uint64_t CALLBACK(http_get_buffer_limit)(void* filter);
WEAK void CALLBACK(http_set_buffer_limit)(void* filter, uint64_t limit);

WEAK void CALLBACK(http_send_response)(void* filter, uint32_t status, header* headers, size_t count, text body, text details);
WEAK void CALLBACK(http_send_response_headers)(void* filter, header* headers, size_t count, bool ends);
WEAK void CALLBACK(http_filter_continue_decoding)(void* filter);
WEAK void CALLBACK(http_filter_continue_encoding)(void* filter);
WEAK void CALLBACK(http_filter_reset_stream)(void* filter, int reason, text details);

WEAK void* CALLBACK(http_filter_scheduler_new)(void* filter);
WEAK void CALLBACK(http_filter_scheduler_commit)(void* scheduler, uint64_t event);
WEAK void CALLBACK(http_filter_scheduler_delete)(void* scheduler);
