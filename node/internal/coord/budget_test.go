package coord

import "testing"

func TestHedgesAreCappedAtAShareOfReadsAfterABurst(t *testing.T) {
	var b budget
	for range 1_000_000 { // a quiet spell saves up no more than the burst
		b.earn()
	}
	const reads = 10_000
	hedges := 0
	for range reads {
		if b.earn(); b.spend() {
			hedges++
		}
	}
	if want := hedgeBurst + reads/readsPerHedge; hedges != want {
		t.Errorf("%d of %d slow reads were hedged, want %d", hedges, reads, want)
	}
}
