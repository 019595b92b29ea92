// Package acceptance_test tests the program from outside, as a running process.
package acceptance_test

import (
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
