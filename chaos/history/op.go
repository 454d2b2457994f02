package history

import (
	"fmt"
	"strings"
	"time"
)

// An ID numbers the operations of a history from 1, in the order they began.
type ID int

// A Kind says what an operation asked for.
type Kind string

// The kinds of operation.
const (
	Put           Kind = "put"            // overwrite, with no version
	Delete        Kind = "delete"         // delete, with no version
	Write         Kind = "write"          // replace what the basis showed; also Create and Swap
	DeleteVersion Kind = "delete-version" // delete what the basis showed
	Read          Kind = "read"
	Scan          Kind = "scan"
)

// Writes reports whether the kind changes a key.
func (k Kind) Writes() bool { return k.Overwrites() || k == Write || k == DeleteVersion }

// Overwrites reports whether the kind changes a key without giving a version.
func (k Kind) Overwrites() bool { return k == Put || k == Delete }

// Deletes reports whether the kind changes a key without giving a value.
func (k Kind) Deletes() bool { return k == Delete || k == DeleteVersion }

// An Outcome says how an operation ended.
type Outcome string

// The outcomes.
const (
	Acknowledged  Outcome = "acknowledged"
	Failed        Outcome = "failed"        // certainly not applied
	Indeterminate Outcome = "indeterminate" // may be applied until its deadline; also, not ended yet
)

// A Level says what an operation waited for. The zero Level claims the least: a
// write synced somewhere, or a read from anywhere.
type Level struct {
	N      int  `json:"n,omitzero"`      // how many owners the key has
	R      int  `json:"r,omitzero"`      // how many must answer a read
	W      int  `json:"w,omitzero"`      // how many must acknowledge a write
	Sloppy bool `json:"sloppy,omitzero"` // stand-ins count too
	NoSync bool `json:"nosync,omitzero"` // acknowledged before the disk sync
}

// Any is the level of one node, owner or not, for a key with n owners.
func Any(n int) Level { return Level{N: n, R: 1, W: 1, Sloppy: true} }

// One is the level of one of n owners.
func One(n int) Level { return Level{N: n, R: 1, W: 1} }

// Quorum is the level of a majority of n owners.
func Quorum(n int) Level { return Level{N: n, R: n/2 + 1, W: n/2 + 1} }

// All is the level of all n owners.
func All(n int) Level { return Level{N: n, R: n, W: n} }

// A Moment is when something happened. The zero Moment means that it has not.
type Moment struct {
	Seq  int64         `json:"seq"`  // its place among all events, from 1
	Time time.Duration `json:"time"` // since the history began; never falls as Seq rises
}

// IsZero reports whether the event has yet to happen.
func (m Moment) IsZero() bool { return m.Seq == 0 }

// An Op is one request and its reply. The caller of [Recorder.Begin] fills in
// the fields from Client to Basis.
type Op struct {
	Client string `json:"client,omitzero"`
	Kind   Kind   `json:"kind"`
	Key    string `json:"key"`            // of a scan, the prefix
	After  string `json:"after,omitzero"` // a scan leaves out the keys up to this one
	Value  string `json:"value,omitzero"`
	Level  Level  `json:"level,omitzero"`
	// TTL is the least time that the value lives from Start, whether the call, the
	// bucket or an earlier value set it. Zero means for ever.
	TTL time.Duration `json:"ttl,omitzero"`
	// Basis is the read, scan or write whose reply gave a Write or DeleteVersion
	// its version. Zero means the empty version, which replaces nothing.
	Basis ID `json:"basis,omitzero"`

	ID       ID            `json:"id"`
	Start    Moment        `json:"start"`
	End      Moment        `json:"end,omitzero"`
	Deadline time.Duration `json:"deadline,omitzero"` // since the history began; zero if there is none
	Outcome  Outcome       `json:"outcome"`
	Error    string        `json:"error,omitzero"`
	Values   []string      `json:"values,omitzero"`   // what a read found, or the siblings that a write left
	Degraded bool          `json:"degraded,omitzero"` // fewer than R owners answered
	Rows     []Row         `json:"rows,omitzero"`     // what a scan found, in key order
	Complete bool          `json:"complete,omitzero"` // the scan reached its end
}

// A Row is one key found by a scan.
type Row struct {
	Key    string   `json:"key"`
	Values []string `json:"values"`
}

// String describes the operation on one line, with long values cut short.
func (o Op) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "#%d %s %q", o.ID, o.Kind, o.Key)
	if o.Kind.Writes() && !o.Kind.Deletes() {
		fmt.Fprintf(&b, " = %.60q", o.Value)
	}
	if o.Basis != 0 {
		fmt.Fprintf(&b, " over #%d", o.Basis)
	}
	if o.Client != "" {
		fmt.Fprintf(&b, " by %q", o.Client)
	}
	end := "still open"
	if !o.End.IsZero() {
		end = "to " + o.End.Time.String()
	}
	fmt.Fprintf(&b, " (%s) from %v %s: %s", o.terms(), o.Start.Time, end, o.Outcome)
	switch {
	case o.Error != "":
		fmt.Fprintf(&b, ", %q", o.Error)
	case o.Kind == Scan:
		fmt.Fprintf(&b, ", %d rows", len(o.Rows))
	case o.Kind == Read || len(o.Values) > 0:
		fmt.Fprintf(&b, ", showed %.60q", o.Values)
	}
	return b.String()
}

func (o Op) terms() string {
	terms := fmt.Sprintf("R=%d of %d", o.Level.R, o.Level.N)
	if o.Kind.Writes() {
		terms = fmt.Sprintf("W=%d of %d", o.Level.W, o.Level.N)
	}
	if o.Level.Sloppy {
		terms += ", sloppy"
	}
	if o.Level.NoSync && o.Kind.Writes() {
		terms += ", not synced"
	}
	if o.Degraded {
		terms += ", degraded"
	}
	if o.TTL != 0 {
		terms += ", TTL " + o.TTL.String()
	}
	return terms
}

// A Fault is something done to the cluster, for a timeline. The caller of
// [Recorder.Fault] fills in all but Start and End.
type Fault struct {
	Kind   string   `json:"kind"` // such as "partition"
	Nodes  []string `json:"nodes,omitzero"`
	Detail string   `json:"detail,omitzero"`
	// Destroys marks a fault that destroyed synced data on one node, such as a wipe
	// or corruption. Record it once the damage is done, and end it only when the
	// replicas are equal again. A write may be lost if W such faults come after it
	// and are open together.
	Destroys bool   `json:"destroys,omitzero"`
	Start    Moment `json:"start"`
	End      Moment `json:"end,omitzero"`
}
