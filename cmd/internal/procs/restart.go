package procs

import "slices"

// RestartWith is Restart with more arguments, which later restarts keep.
func (c *Child) RestartWith(args ...string) error {
	c.spec.Args = slices.Concat(c.spec.Args, args)
	return c.Restart()
}
