package procs

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// clockTick is the unit of CPU time in /proc, which Linux fixes at 1/100 s.
const clockTick = 10 * time.Millisecond

// Usage is what a process is using.
type Usage struct {
	// AnonBytes is resident anonymous memory (RssAnon). It leaves out mapped
	// files, which the kernel can take back.
	AnonBytes int64
	// CPU is the user and system time of all threads since the process started.
	CPU time.Duration
}

// Usage reads what the child's process is using.
func (c *Child) Usage() (Usage, error) {
	if err := c.Err(); err != nil {
		return Usage{}, err
	}
	return UsageOf(c.PID())
}

// UsageOf reads what a process is using from Linux's /proc.
func UsageOf(pid int) (Usage, error) {
	var anonKiB, user, system int64
	status, err := procFileAfter(pid, "status", "\nRssAnon:")
	if err != nil {
		return Usage{}, err
	}
	if _, err := fmt.Sscan(status, &anonKiB); err != nil {
		return Usage{}, fmt.Errorf("read the memory of process %d: %w", pid, err)
	}
	// The program's name is in brackets and may hold anything. Eleven fields lie
	// between it and the CPU times.
	stat, err := procFileAfter(pid, "stat", ")")
	if err != nil {
		return Usage{}, err
	}
	skip := new(string)
	if _, err := fmt.Sscan(stat, skip, skip, skip, skip, skip, skip, skip, skip, skip, skip, skip, &user, &system); err != nil {
		return Usage{}, fmt.Errorf("read the CPU time of process %d: %w", pid, err)
	}
	return Usage{AnonBytes: anonKiB << 10, CPU: time.Duration(user+system) * clockTick}, nil
}

// PeakBytes is the most resident memory that a process has had so far, mapped
// files included (VmHWM).
func PeakBytes(pid int) (int64, error) {
	var kib int64
	status, err := procFileAfter(pid, "status", "\nVmHWM:")
	if err == nil {
		_, err = fmt.Sscan(status, &kib)
	}
	return kib << 10, err
}

// ReadBytes is how much a process has read so far, from sockets and from files
// that are not mapped (rchar).
func ReadBytes(pid int) (bytes int64, err error) {
	counts, err := procFileAfter(pid, "io", "rchar:")
	if err == nil {
		_, err = fmt.Sscan(counts, &bytes)
	}
	return bytes, err
}

// procFileAfter returns what follows the last marker in one of a process's files.
func procFileAfter(pid int, file, marker string) (string, error) {
	path := fmt.Sprintf("/proc/%d/%s", pid, file)
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text := string(content)
	at := strings.LastIndex(text, marker)
	if at < 0 {
		return "", fmt.Errorf("%s has no %q: the process may have ended", path, marker)
	}
	return text[at+len(marker):], nil
}
