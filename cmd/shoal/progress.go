package main

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

const (
	progressDelay = time.Second
	progressTick  = 100 * time.Millisecond
	// eraseLine returns to the start of the line, and clears it.
	eraseLine = "\r\x1b[K"
)

// A meter shows the latest state of long work on one line of standard error,
// if that is a terminal. Setting the state is cheap; it is put into words only
// when it is drawn.
type meter[State any] struct {
	cmd   *cobra.Command
	mu    sync.Mutex
	state State
	// stop erases the line. It may be called more than once.
	stop func()
}

func startMeter[State any](cmd *cobra.Command, describe func(State) string) *meter[State] {
	m := &meter[State]{cmd: cmd, stop: func() {}}
	screen, ok := terminal(cmd.ErrOrStderr())
	if !ok {
		return m
	}
	began, quit := time.Now(), make(chan struct{})
	var drawing sync.WaitGroup
	m.stop = sync.OnceFunc(func() {
		close(quit)
		drawing.Wait()
	})
	drawing.Go(func() {
		for pause := progressDelay; ; pause = progressTick {
			select {
			case <-quit:
				if pause != progressDelay {
					fmt.Fprint(screen, eraseLine)
				}
				return
			case <-time.After(pause):
			}
			m.mu.Lock()
			state := m.state
			m.mu.Unlock()
			line := safeLine(fmt.Sprintf("%4v  %s", time.Since(began).Truncate(time.Second), describe(state)))
			// A line that wrapped could not be erased.
			if width, _, err := term.GetSize(int(screen.Fd())); err == nil && width > 1 {
				line = fmt.Sprintf("%.*s", width-1, line)
			}
			fmt.Fprint(screen, eraseLine, line)
		}
	})
	return m
}

func (m *meter[State]) set(state State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = state
}

// note says something that stays on the screen, above the meter.
func (m *meter[State]) note(format string, args ...any) {
	text := safeText(fmt.Sprintf(format, args...))
	if _, ok := terminal(m.cmd.ErrOrStderr()); ok {
		text = eraseLine + text
	}
	fmt.Fprintln(m.cmd.ErrOrStderr(), text)
}

// announce shows text for as long as something takes, until stop is called.
func announce(cmd *cobra.Command, text string) (stop func()) {
	return startMeter(cmd, func(struct{}) string { return text }).stop
}

// bar draws done out of total, or nothing if the total is not known.
func bar(done, total int64) string {
	const width = 20
	if total <= 0 {
		return ""
	}
	done = min(done, total)
	return fmt.Sprintf("[%-*s] %3d%%  ", width, strings.Repeat("=", int(done*width/total)), done*100/total)
}
