// Package traces holds only tests. Each replays one schedule of messages,
// crashes and epochs that would break a promise but for one rule of the
// protocol. Random schedules almost never find them.
//
// Most run on a bench of five members that are the production parts without
// their loops: A, B and C own the one key, and S and T stand in. Nothing moves
// unless the script moves it, and no disk is written until its own member waits
// for a sync, so a power cut loses exactly what the code did not insist on.
//
// Those about a change of layout run one real node among puppets: members that
// say only what the script has them say.
package traces
