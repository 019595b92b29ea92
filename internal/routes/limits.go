package routes

import "fmt"

// Limits of a route map.
const (
	// maxRoutes is ten times what a large gateway has.
	maxRoutes = 50_000
	// maxSetHeaders counts different names. Each answer lists them all, as headers to remove.
	maxSetHeaders = 256
	// maxFieldDepth bounds the names in the path of a body's field.
	maxFieldDepth = 32
)

// Limits of a request. Routing runs before the caller is known, so anyone can make it do this much.
const (
	// maxChecks bounds the checks of one request, and so the different values of one input.
	maxChecks = 100
	// maxValues bounds the values of one input, with repeats.
	maxValues = 1000
	// maxQueryParameters is where Express and PHP stop reading a query, and so would miss the checked one.
	maxQueryParameters = 1000
	// maxFormParameters can be higher: a form only adds values, so a backend that stops early sees fewer.
	maxFormParameters = 10_000
	// maxCheckBytes bounds the text of all values, and of all checks, where a value may come a hundred times.
	// It is twice the longest path.
	maxCheckBytes = 128 << 10
	// maxSetHeaderBytes bounds the values of the headers that a route sets. Envoy answers 500 if all pass its limit.
	maxSetHeaderBytes = 16 << 10
)

var (
	errTooManyChecks  = fmt.Errorf("the request's values would take more than %d checks", maxChecks)
	errValuesTooLong  = fmt.Errorf("the request's values would take more than %d KiB in its checks", maxCheckBytes>>10)
	errHeadersTooLong = fmt.Errorf("the request's values would take more than %d KiB in headers for the backend", maxSetHeaderBytes>>10)
)
