// Package guard starts the goroutines of all that can run inside Envoy, where a panic would abort the proxy.
package guard

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// handler belongs to the process, as what a panic does to it does.
var handler atomic.Pointer[func(error)]

// OnPanic has handle take each panic of a guarded goroutine, which would otherwise end the process. It is
// called on that goroutine, before a Group counts it as done, so it can discard what was left half made.
func OnPanic(handle func(error)) { handler.Store(&handle) }

// Catch is deferred wherever a goroutine starts, or enters our code from C.
func Catch() {
	handle := handler.Load()
	if handle == nil {
		return
	}
	if value := recover(); value != nil {
		(*handle)(fmt.Errorf("panic: %v\n%s", value, debug.Stack()))
	}
}

// Func is for a function that a library calls on a goroutine of its own.
func Func(work func()) func() {
	return func() {
		defer Catch()
		work()
	}
}

// Go is the go statement.
func Go(work func()) { go Func(work)() }

// Group is a sync.WaitGroup.
type Group struct{ running sync.WaitGroup }

// Go starts a goroutine of the group.
func (g *Group) Go(work func()) { g.running.Go(Func(work)) }

// Wait returns once all have ended.
func (g *Group) Wait() { g.running.Wait() }
