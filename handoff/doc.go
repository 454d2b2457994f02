// Package handoff keeps hints, which are writes held for an owner that missed
// them, and delivers them.
//
// Hints are records in the member's store, merged per target, epoch and key.
// Those of the present epoch are open and all others are sealed, so entering an
// epoch seals every hint without touching one. The invariants:
//
//   - A hint is never pruned, and is deleted only when its target has synced
//     that very state. If the target no longer owns the key, all the present
//     owners take its place.
//   - A sealed hint is read and delivered, but never written on. Otherwise
//     stand-ins could pass a deleted value round for ever.
//   - A hint that was acknowledged is never dropped. When full, the member
//     refuses new ones.
//   - A stand-in's actor for a key is replaced whenever one of the key's open
//     hints is deleted, sealed or lost.
package handoff
