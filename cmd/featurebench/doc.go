// Featurebench measures three nodes at their defaults, each a real process. It
// needs Linux, and an otherwise idle machine.
//
//	go build -o shoal ./cmd/shoal && go run ./cmd/featurebench --shoal ./shoal
//
// The part "features" times each feature through each interface that has it, and
// compares it with a plain Put or Get of the Go client in the same run. What a
// feature read or left behind is checked in full, and a wrong result or a failed
// request ends the run, so a broken feature has no figure.
//
// The part "scale" grows one cluster tenfold, and reports its rates, memory, disk
// and the time that it takes a node to serve again after SIGKILL. There, failed
// requests are among the figures.
package main
