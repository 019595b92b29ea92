//go:build linux

package main

// #include <stdlib.h>
// #include "binding.h"
import "C"

import (
	"runtime/cgo"
	"unsafe"

	"github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
)

// hook implements module.Hook.
type hook struct{ c *C.hook }

func (h hook) Keep(call *module.Call) (wake func()) {
	r := h.c.request
	r.scheduler, r.call = C.kube_extauthz_new_scheduler(r), C.uintptr_t(cgo.NewHandle(call))
	scheduler := r.scheduler
	return func() { C.kube_extauthz_wake(scheduler) }
}

// Order copies into C's memory, for C to act on once Go has returned: a call back into Envoy would cost as much as the entry.
func (h hook) Order(order *module.Order) {
	count := len(order.Remove) + len(order.Headers)
	listBytes := count * C.sizeof_header
	size := listBytes + len(order.Body) + len(order.Metadata) + 1 // An empty text at the end must still start within it.
	for _, name := range order.Remove {
		size += len(name)
	}
	for _, header := range order.Headers {
		size += len(header.Name) + len(header.Value)
	}
	memory := unsafe.Pointer(&h.c.room)
	if size > int(unsafe.Sizeof(h.c.room)) {
		h.c.overflow = C.malloc(C.size_t(size))
		memory = h.c.overflow
	}
	// The room is not cleared, and the collector must not take what it held for pointers.
	all := unsafe.Slice((*byte)(memory), size)
	clear(all[:listBytes])

	free, headers := all[listBytes:], unsafe.Slice((*C.header)(memory), count)[:0]
	for _, name := range order.Remove {
		headers = append(headers, C.header{name: put(&free, name)})
	}
	for _, header := range order.Headers {
		headers = append(headers, C.header{name: put(&free, header.Name), value: put(&free, header.Value)})
	}
	h.c.headers, h.c.header_count = (*C.header)(memory), C.size_t(count)
	h.c.body, h.c.metadata = put(&free, order.Body), put(&free, order.Metadata)
	if order.Action == module.ReadBody {
		h.c.request.max_body_bytes = C.size_t(order.MaxBodyBytes)
	}
	h.c.status, h.c.action = C.uint32_t(order.Status), uint32(order.Action)
}

func put[Text string | []byte](free *[]byte, text Text) C.text {
	start := unsafe.SliceData(*free)
	*free = (*free)[copy(*free, text):]
	return C.text{start: (*C.char)(unsafe.Pointer(start)), length: C.size_t(len(text))}
}
