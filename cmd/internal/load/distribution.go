package load

import (
	"math"
	"math/rand/v2"
)

// Distribution says how keys are chosen. The empty one is Uniform.
type Distribution string

// The distributions.
const (
	// Uniform favours none of the preloaded keys.
	Uniform Distribution = "uniform"
	// Zipfian is YCSB's scrambled one: ten billion ranks are hashed onto the
	// preloaded keys, and the hottest key gets about 4% of the requests.
	Zipfian Distribution = "zipfian"
	// Latest is Zipfian by age: the key inserted last is the hottest.
	Latest Distribution = "latest"
)

const (
	skew           = 0.99
	scrambledRanks = 10_000_000_000
)

// chooser returns a function that picks keys which are present.
func (d *Dataset) chooser(by Distribution) func(*rand.Rand) int {
	switch by {
	case Zipfian:
		ranks := newZipf(scrambledRanks)
		return func(r *rand.Rand) int { return int(scramble(^ranks.draw(r)) % uint64(d.keys)) }
	case Latest:
		ages := newZipf(float64(d.keys))
		return func(r *rand.Rand) int { return int(d.inserted.present.Load()) - 1 - int(ages.draw(r)) }
	default:
		return func(r *rand.Rand) int { return r.IntN(d.keys) }
	}
}

// zipf draws ranks from zero up, by the method of Gray and others that YCSB uses.
// The standard library's generator needs a skew above 1.
type zipf struct{ ranks, total, firstTwo, eta float64 }

func newZipf(ranks float64) zipf {
	z := zipf{ranks: ranks, total: zeta(ranks), firstTwo: zeta(2)}
	z.eta = (1 - math.Pow(2/ranks, 1-skew)) / (1 - z.firstTwo/z.total)
	return z
}

// zeta sums the weights of the first n ranks; the long tail as an integral.
func zeta(n float64) (sum float64) {
	exact := min(n, 1000)
	for rank := 1.0; rank <= exact; rank++ {
		sum += math.Pow(rank, -skew)
	}
	return sum + (math.Pow(n+0.5, 1-skew)-math.Pow(exact+0.5, 1-skew))/(1-skew)
}

func (z zipf) draw(r *rand.Rand) uint64 {
	switch u := r.Float64(); {
	case u*z.total < 1:
		return 0
	case u*z.total < z.firstTwo:
		return 1
	default:
		return uint64(min(z.ranks*math.Pow(z.eta*(u-1)+1, 1/(1-skew)), z.ranks-1))
	}
}
