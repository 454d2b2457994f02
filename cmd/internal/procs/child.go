package procs

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
)

// logTailBytes is how much of a child's log an error quotes.
const logTailBytes = 1024

// Spec says how to start a child.
type Spec struct {
	Name string // for errors
	Path string
	Args []string
	Env  []string // KEY=value, added to the parent's environment
	Log  string   // the file that output and errors are appended to
}

// Child is a program that runs as one process at a time. Its methods may be
// called concurrently, except that Restart must not overlap another Restart.
type Child struct {
	spec    Spec
	current atomic.Pointer[process]
}

// process is one life of a child.
type process struct {
	pid    int
	exited chan struct{}
	err    error // how it ended; set before exited closes
}

// Start starts a child. The caller must Kill or Stop it.
func Start(spec Spec) (*Child, error) {
	c := &Child{spec: spec}
	if err := c.start(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Child) start() error {
	log, err := os.OpenFile(c.spec.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return fmt.Errorf("start %s: %w", c.spec.Name, err)
	}
	defer log.Close()
	cmd := exec.Command(c.spec.Path, c.spec.Args...)
	cmd.Env = append(os.Environ(), c.spec.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = childAttributes()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", c.spec.Name, err)
	}
	p := &process{pid: cmd.Process.Pid, exited: make(chan struct{})}
	c.current.Store(p)
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	return nil
}

// Name is the name from the child's Spec.
func (c *Child) Name() string { return c.spec.Name }

// Log is the file from the child's Spec.
func (c *Child) Log() string { return c.spec.Log }

// PID is the id of the latest process.
func (c *Child) PID() int { return c.current.Load().pid }

// Exited is closed once the latest process is gone.
func (c *Child) Exited() <-chan struct{} { return c.current.Load().exited }

// Err is nil while the child runs. After that it says how the child ended, and
// quotes the end of its log.
func (c *Child) Err() error {
	p := c.current.Load()
	if !p.gone() {
		return nil
	}
	how := "exit status 0"
	if p.err != nil {
		how = p.err.Error()
	}
	return fmt.Errorf("%s has ended (%s); its log ends with %q", c.spec.Name, how, c.logTail())
}

// Kill ends the child with SIGKILL, if it runs, and waits until it is gone.
func (c *Child) Kill() { c.current.Load().kill() }

// Stop asks the child to end with SIGTERM, and reports anything but a clean
// exit. If ctx ends first, the child is killed.
func (c *Child) Stop(ctx context.Context) error {
	p := c.current.Load()
	p.signal(syscall.SIGTERM)
	p.signal(syscall.SIGCONT) // a frozen child could not act on SIGTERM
	select {
	case <-p.exited:
		if p.err != nil {
			return c.Err()
		}
		return nil
	case <-ctx.Done():
		p.kill()
		return fmt.Errorf("stop %s: still running, so it was killed: %w", c.spec.Name, context.Cause(ctx))
	}
}

// Freeze suspends the child with SIGSTOP. Its sockets stay open and silent.
func (c *Child) Freeze() error {
	c.current.Load().signal(syscall.SIGSTOP)
	return c.Err()
}

// Thaw lets a frozen child continue.
func (c *Child) Thaw() error {
	c.current.Load().signal(syscall.SIGCONT)
	return c.Err()
}

// Restart kills the child, if it runs, and starts it again from the same Spec.
func (c *Child) Restart() error {
	c.Kill()
	return c.start()
}

func (c *Child) logTail() string {
	log, err := os.Open(c.spec.Log)
	if err != nil {
		return err.Error()
	}
	defer log.Close()
	// The seek fails on a short log, which is then read from its start.
	_, _ = log.Seek(-logTailBytes, io.SeekEnd)
	tail, _ := io.ReadAll(io.LimitReader(log, logTailBytes))
	return string(tail)
}

func (p *process) gone() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// signal leaves a process that is gone alone, because its id may be reused.
func (p *process) signal(sig syscall.Signal) {
	if !p.gone() {
		// Signalling our own child fails only if it has just ended.
		_ = syscall.Kill(-p.pid, sig)
	}
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}
