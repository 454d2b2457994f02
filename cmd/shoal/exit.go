package main

import (
	"errors"
	"fmt"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

const (
	exitDone = iota
	exitFailure
	exitUsage
	exitNotFound
	exitConflict
	exitUnavailable
	exitIndeterminate
	exitDenied
)

// A usageError is a mistake in a command's arguments, flags or variables.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitStatus puts doubt first: a script must not take it for a clean failure.
func exitStatus(err error) int {
	_, misused := errors.AsType[usageError](err)
	switch {
	case errors.Is(err, client.ErrIndeterminate):
		return exitIndeterminate
	case errors.Is(err, client.ErrDenied), errors.Is(err, client.ErrQuota):
		return exitDenied
	case misused, errors.Is(err, client.ErrInvalid), errors.Is(err, node.ErrConfig):
		return exitUsage
	case errors.Is(err, client.ErrNotFound):
		return exitNotFound
	case errors.Is(err, client.ErrConflict), errors.Is(err, client.ErrPrecondition):
		return exitConflict
	case errors.Is(err, client.ErrUnavailable), errors.Is(err, client.ErrBusy):
		return exitUnavailable
	}
	return exitFailure
}
