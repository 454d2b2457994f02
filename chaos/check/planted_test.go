package check_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos/check"
	"github.com/shoal/shoal/chaos/history"
)

var (
	errMaybe = errors.New("may have been applied")

	one, quorum, sloppy = history.One(3), history.Quorum(3), history.Any(3)
	unsynced            = history.Level{N: 3, W: 2, NoSync: true}
)

// A script writes a history of the key "k", in which each operation has a second
// until its deadline. Lists of values are separated by spaces.
type script struct {
	*history.Recorder
	final *check.State
	opts  check.Options
}

func (s *script) begin(op history.Op) history.Call {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	op.Key = "k"
	return s.Begin(ctx, op)
}

func (s *script) startPut(l history.Level, value string) history.Call {
	return s.begin(history.Op{Kind: history.Put, Level: l, Value: value})
}

func (s *script) put(l history.Level, value string) { s.startPut(l, value).End(nil) }

func (s *script) del(l history.Level) { s.begin(history.Op{Kind: history.Delete, Level: l}).End(nil) }

func (s *script) write(l history.Level, value string, basis history.ID) history.ID {
	return s.begin(history.Op{Kind: history.Write, Level: l, Value: value, Basis: basis}).End(nil)
}

func (s *script) read(l history.Level, values string) history.ID {
	return s.begin(history.Op{Kind: history.Read, Level: l}).End(nil, bytes.Fields([]byte(values))...)
}

func (s *script) scan(after string) history.Call {
	return s.begin(history.Op{Kind: history.Scan, Level: quorum, After: after})
}

func (s *script) expiring(value string, ttl, wait time.Duration) {
	s.begin(history.Op{Kind: history.Put, Level: quorum, Value: value, TTL: ttl}).End(nil)
	time.Sleep(wait)
}

func (s *script) wipe() (repaired func()) {
	return s.Fault(history.Fault{Kind: "wipe", Destroys: true})
}

func (s *script) ends(replicas ...string) {
	nodes := map[string][]string{}
	for i, values := range replicas {
		nodes[fmt.Sprint("n", i)] = strings.Fields(values)
	}
	s.final = &check.State{Replicas: map[string]map[string][]string{"k": nodes}, At: time.Now()}
}

// planted holds histories by the one promise that they break, if any.
var planted = map[check.Promise]map[string]func(*script){
	"": {
		"weak reads go back in time":   func(s *script) { s.put(quorum, "a"); s.put(quorum, "b"); s.read(one, "b"); s.read(one, "a") },
		"quorums that need not meet":   func(s *script) { s.put(one, "a"); s.read(quorum, ""); s.del(quorum); s.ends("a") },
		"a sloppy write is not seen":   func(s *script) { s.put(sloppy, "a"); s.read(history.All(3), "") },
		"an unsynced write vanishes":   func(s *script) { s.put(unsynced, "a"); s.read(quorum, ""); s.ends("") },
		"an unsynced delete is undone": func(s *script) { s.put(quorum, "a"); s.del(unsynced); s.read(quorum, ""); s.ends("a") },
		"a degraded read is empty": func(s *script) {
			s.put(quorum, "a")
			read := s.begin(history.Op{Kind: history.Read, Level: quorum})
			read.Degraded(true)
			read.End(nil)
		},
		"an indeterminate write comes and goes": func(s *script) {
			s.startPut(quorum, "a").End(errMaybe)
			s.read(quorum, "a")
			s.read(quorum, "")
			s.del(quorum)
			s.ends("a")
		},
		"an indeterminate write lands by its deadline": func(s *script) {
			s.startPut(quorum, "a").End(errMaybe)
			time.Sleep(time.Second)
			s.put(quorum, "b")
			s.read(quorum, "a")
		},
		"or within the overrun": func(s *script) {
			s.opts.Overrun = time.Second
			s.startPut(quorum, "a").End(errMaybe)
			time.Sleep(2 * time.Second)
			s.put(quorum, "b")
			s.ends("a")
		},
		"a second round brings a value back": func(s *script) {
			put := s.startPut(quorum, "a")
			s.write(quorum, "b", s.read(quorum, "a"))
			put.End(nil)
			s.ends("a a b")
		},
		"a weak read sees only a first round": func(s *script) {
			s.put(quorum, "a")
			s.write(quorum, "b", s.read(one, "a"))
			s.ends("a b")
		},
		"a value beats a concurrent delete": func(s *script) { put := s.startPut(quorum, "a"); s.del(quorum); put.End(nil); s.ends("a") },
		"replacement is transitive": func(s *script) {
			s.put(quorum, "a")
			s.startPut(one, "b").End(errMaybe)
			s.write(one, "d", s.write(one, "c", s.read(one, "b")))
			s.read(quorum, "d")
		},
		"a value expires early by the skew": func(s *script) {
			s.opts.Skew = time.Second
			s.expiring("a", time.Minute, 59*time.Second)
			s.read(quorum, "")
			s.ends("a", "")
		},
		"a refused write is tried again": func(s *script) { s.startPut(one, "a").End(errors.New("busy")); s.put(one, "a"); s.ends("a") },
		"both copies are wiped":          func(s *script) { s.put(quorum, "a"); s.wipe(); s.wipe(); s.ends("") },
		"scans pass the key by":          func(s *script) { s.put(quorum, "a"); s.scan("k").End(nil); s.scan("").Stop() },
	},
	check.NothingLost: {
		"a sloppy write":       func(s *script) { s.put(sloppy, "a"); s.ends("", "") },
		"a whole key":          func(s *script) { s.put(one, "a"); s.final = &check.State{} },
		"to an earlier write":  func(s *script) { s.put(one, "a"); s.put(one, "b"); s.ends("a") },
		"to an earlier delete": func(s *script) { s.del(one); s.put(one, "a"); s.ends("") },
		"a sibling":            func(s *script) { s.write(one, "a", 0); s.write(one, "b", s.read(one, "")); s.ends("b") },
		"two to each other":    func(s *script) { put := s.startPut(one, "a"); s.put(one, "b"); put.End(nil); s.ends("") },
		"before its expiry":    func(s *script) { s.expiring("a", time.Minute, 59*time.Second); s.ends("") },
		"to one wipe at once":  func(s *script) { s.put(quorum, "a"); s.wipe()(); s.wipe(); s.ends("") },
		"to a write past its deadline": func(s *script) {
			s.startPut(quorum, "a").End(errMaybe)
			time.Sleep(time.Second + 1)
			s.put(quorum, "b")
			s.ends("a")
		},
		"behind overlapping overwrites": func(s *script) {
			a, b := s.startPut(one, "a"), s.startPut(one, "b")
			a.End(nil)
			s.put(one, "c")
			b.End(nil)
			s.ends("a")
		},
	},
	check.NothingReturns: {
		"deleted, in a read":   func(s *script) { s.put(quorum, "a"); s.del(quorum); s.read(quorum, "a") },
		"deleted, in the end":  func(s *script) { s.put(quorum, "a"); s.del(quorum); s.ends("a", "a") },
		"beside its successor": func(s *script) { s.write(sloppy, "b", s.write(sloppy, "a", 0)); s.read(sloppy, "a b") },
		"an overwrite read fresh": func(s *script) {
			s.put(quorum, "a")
			s.write(sloppy, "b", s.read(quorum, "a"))
			s.ends("a b")
		},
		"through a write that might have vanished": func(s *script) {
			s.write(one, "c", s.write(unsynced, "b", s.write(one, "a", 0)))
			s.ends("a c")
		},
		"deleted by the version of a scan": func(s *script) {
			s.write(one, "a", 0)
			scan := s.scan("")
			scan.Row("k", []byte("a"))
			s.begin(history.Op{Kind: history.DeleteVersion, Level: sloppy, Basis: scan.Stop()}).End(nil)
			s.ends("a")
		},
	},
	check.NothingInvented: {
		"never written":   func(s *script) { s.read(one, "a") },
		"in the end":      func(s *script) { s.ends("a") },
		"refused":         func(s *script) { s.startPut(one, "a").End(errors.New("busy")); s.read(one, "a") },
		"not yet written": func(s *script) { s.read(one, "a"); s.put(one, "a") },
		"under a new key": func(s *script) { scan := s.scan(""); scan.Row("k2", []byte("a")); scan.Stop() },
	},
	check.Fresh: {
		"not found":         func(s *script) { s.put(quorum, "a"); s.read(quorum, ""); s.del(quorum) },
		"one after all":     func(s *script) { s.put(history.All(3), "a"); s.read(one, "") },
		"a missing sibling": func(s *script) { s.write(quorum, "a", 0); s.write(quorum, "b", 0); s.read(quorum, "b") },
		"a scan ends early": func(s *script) { s.put(quorum, "a"); s.scan("").End(nil) },
		"a scan skips a key": func(s *script) {
			s.put(quorum, "a")
			scan := s.scan("")
			scan.Row("k2")
			scan.End(errors.New("unavailable"))
		},
		"gone with its weak successor": func(s *script) {
			s.write(unsynced, "b", s.write(quorum, "a", 0))
			s.read(quorum, "b")
			s.read(quorum, "")
		},
	},
	check.Convergent: {
		"one replica is empty":  func(s *script) { s.put(one, "a"); s.ends("a", "") },
		"one missed the delete": func(s *script) { s.put(quorum, "a"); s.del(quorum); s.ends("", "a") },
	},
}

func TestPlantedHistories(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for promise, scripts := range planted {
			for name, write := range scripts {
				s := &script{Recorder: history.NewRecorder(errMaybe)}
				write(s)
				report, err := check.Run(s.History(), s.final, s.opts)
				if err != nil {
					t.Fatalf("%s: %v", name, err)
				}
				other := slices.ContainsFunc(report.Violations, func(v check.Violation) bool { return v.Promise != promise })
				if other || (report.Err() == nil) != (promise == "") {
					t.Errorf("%s: want %q broken, got: %v", name, promise, report.Err())
				}
			}
		}
	})
}

func TestRefusesWhatItCannotJudge(t *testing.T) {
	for want, write := range map[string]func(*script){
		"must be unique":        func(s *script) { s.put(one, "a"); s.put(one, "a") },
		"did not scan this key": func(s *script) { s.write(one, "a", s.scan("k").End(nil)) },
		"not an earlier":        func(s *script) { s.write(one, "a", 7) },
	} {
		s := &script{Recorder: history.NewRecorder(errMaybe)}
		write(s)
		if _, err := check.Run(s.History(), nil, s.opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestViolationsExplainThemselves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{Recorder: history.NewRecorder(errMaybe)}
		s.put(quorum, "a")
		time.Sleep(time.Second)
		s.del(quorum)
		s.read(quorum, "a")
		const want = `key "k" breaks "nothing deleted or replaced returns": read #3 showed "a" from #1, which #2 had deleted
	#1 put "k" = "a" (W=2 of 3) from 0s to 0s: acknowledged
	#2 delete "k" (W=2 of 3) from 1s to 1s: acknowledged
	#3 read "k" (R=2 of 3) from 1s to 1s: acknowledged, showed ["a"]`
		report, err := check.Run(s.History(), nil, s.opts)
		if err != nil || fmt.Sprint(report.Err()) != want {
			t.Errorf("got %v, %v", report, err)
		}
	})
}

func Example() {
	ctx := context.Background()
	rec := history.NewRecorder(errMaybe) // with Shoal's client, client.ErrIndeterminate

	put := rec.Begin(ctx, history.Op{Kind: history.Put, Key: "motd", Value: "hello", Level: history.Quorum(3)})
	put.End(nil) // the error of the real call

	read := rec.Begin(ctx, history.Op{Kind: history.Read, Key: "motd", Level: history.Quorum(3)})
	read.End(nil) // the error and the values of the real call: here, it found none

	report, err := check.Run(rec.History(), nil, check.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(report.Violations[0].Problem)
	// Output: read #2 showed []; expected "hello" or a successor, as #1 was acknowledged before it began and R + W > N
}
