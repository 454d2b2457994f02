// Package peerwire is the protocol between members. It is not a public API.
package peerwire

import "github.com/shoal/shoal/client/wire"

// The methods of Peer.Link. It also carries those of KV.Link, for requests
// that a member forwards.
const (
	MethodMerge    wire.Method = wire.FirstPeerMethod + iota // Merge -> Merged
	MethodRead                                               // Read -> Found
	MethodScan                                               // Scan -> Scanned
	MethodPush                                               // Batch -> Empty, once synced
	MethodCompare                                            // Compare -> Digests
	MethodDescend                                            // Descend -> Digests
	MethodList                                               // List -> Listing
	MethodFetch                                              // Fetch -> Batch
	MethodPulse                                              // Pulse -> Pulse
	MethodMend                                               // Mend -> wire.RepairProgress
	MethodStatus                                             // Empty -> wire.MemberStatus
	MethodInspect                                            // wire.InspectRequest -> wire.Inspection
	MethodConfig                                             // Config -> Config, with the JSON if it is newer
	MethodAgree                                              // Paxos -> Paxos, once stored
	MethodFilled                                             // Empty -> Filled
	MethodProbe                                              // Members -> Members, those that answered a ping
	MethodUsage                                              // Empty -> wire.MemberStatus, with only what quotas need
	MethodHotKeys                                            // Empty -> wire.HotKeyList
	MethodEvaluate                                           // Evaluate -> Evaluated
	MethodVouch                                              // Vouch -> Vouched
)
