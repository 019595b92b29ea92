//go:build linux

// Command kube-extauthz-module is libkube_extauthz.so, the dynamic module for Envoy. "make module" builds it.
// It only carries values between Envoy's ABI and internal/frontend/module.
package main

// #cgo CFLAGS: -O2 -Wall
// #include <stdlib.h>
// #include "binding.h"
import "C"

import (
	"fmt"
	"os"
	"runtime/cgo"
	"sync"
	"unsafe"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
	"github.com/kube-extauthz/kube-extauthz/internal/server/inenvoy"
)

func main() {}

// Envoy may load the library again after its last filter has gone, but Go stays.
var (
	takeOver sync.Once
	process  *inenvoy.Process
)

//export kubeExtauthzStart
func kubeExtauthzStart(workers C.uint32_t) C.bool {
	defer guard.Catch()
	takeOver.Do(func() { process = inenvoy.TakeOver(int(workers)) })
	return process != nil
}

//export kubeExtauthzStop
func kubeExtauthzStop() {
	defer guard.Catch()
	process.Close()
}

//export kubeExtauthzNewFilter
func kubeExtauthzNewFilter(config C.text, onlyValidates C.bool) C.uintptr_t {
	defer guard.Catch()
	if onlyValidates {
		return handleOf(new(struct{}), process.Validate([]byte(borrow(config))))
	}
	return handleOf(process.NewFilter([]byte(borrow(config))))
}

//export kubeExtauthzNewRoute
func kubeExtauthzNewRoute(config C.text) C.uintptr_t {
	defer guard.Catch()
	return handleOf(module.ParseRouteConfig([]byte(borrow(config))))
}

// handleOf returns 0 for an error, on which Envoy rejects the configuration, and does not say why.
func handleOf[T any](value *T, err error) C.uintptr_t {
	if err != nil {
		_, _ = fmt.Fprintf(os.Stderr, "kube-extauthz: %s\n", quote.Lines(err.Error()))
		return 0
	}
	return C.uintptr_t(cgo.NewHandle(value))
}

//export kubeExtauthzRelease
func kubeExtauthzRelease(handle C.uintptr_t) {
	defer guard.Catch()
	defer cgo.Handle(handle).Delete()
	if closer, ok := cgo.Handle(handle).Value().(interface{ Close() }); ok {
		closer.Close()
	}
}

//export kubeExtauthzBegin
func kubeExtauthzBegin(h *C.hook, from *C.incoming) {
	defer guard.Catch()
	in := module.Incoming{
		Headers: unsafe.Slice((*attributes.Header)(unsafe.Pointer(from.headers)), from.header_count), Ended: bool(h.request.ended),
		Peer: borrow(from.peer), Principal: borrow(from.principal), CertificateDigest: borrow(from.certificate_digest), Claims: borrow(from.claims),
	}
	if from.route != 0 {
		in.Route = valueOf[module.RouteConfig](from.route)
	}
	valueOf[inenvoy.Filter](h.request.filter).Begin(hook{h}, &in)
}

//export kubeExtauthzBody
func kubeExtauthzBody(h *C.hook, chunks *C.text, count C.size_t) {
	defer guard.Catch()
	valueOf[module.Call](h.request.call).Body(hook{h}, unsafe.Slice((*string)(unsafe.Pointer(chunks)), count))
}

//export kubeExtauthzReplyHeaders
func kubeExtauthzReplyHeaders(h *C.hook, headers *C.header, count C.size_t, ended C.bool) {
	defer guard.Catch()
	valueOf[module.Call](h.request.call).ReplyHeaders(hook{h}, unsafe.Slice((*attributes.Header)(unsafe.Pointer(headers)), count), bool(ended))
}

//export kubeExtauthzReplyBody
func kubeExtauthzReplyBody(h *C.hook, chunks *C.text, count C.size_t, ended C.bool) {
	defer guard.Catch()
	valueOf[module.Call](h.request.call).ReplyBody(hook{h}, unsafe.Slice((*string)(unsafe.Pointer(chunks)), count), bool(ended))
}

//export kubeExtauthzResume
func kubeExtauthzResume(h *C.hook, anotherHoldsReply C.bool) {
	defer guard.Catch()
	valueOf[module.Call](h.request.call).Resume(hook{h}, bool(anotherHoldsReply))
}

func valueOf[T any](handle C.uintptr_t) *T {
	return cgo.Handle(handle).Value().(*T) //nolint:errcheck // C keeps each handle in a field of its own.
}

// borrow returns text that lasts only until we return to Envoy.
func borrow(t C.text) string { return unsafe.String((*byte)(unsafe.Pointer(t.start)), t.length) }
