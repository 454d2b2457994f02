package vclock

import (
	"encoding/base64"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestContextRoundTrip(t *testing.T) {
	issuer, other := NewSigner([]byte("secret")), NewSigner([]byte("secret"))
	rapid.Check(t, func(t *rapid.T) {
		bucket, key, want := rapid.Uint32().Draw(t, "bucket"), rapid.String().Draw(t, "key"), anyRecord(t).Clock
		values := rapid.IntRange(0, 300).Draw(t, "values")
		if got, n, err := other.Clock(bucket, key, issuer.Context(bucket, key, want, values)); err != nil || !slices.Equal(got, want) || n != values {
			t.Fatalf("got %v, %d, %v; want %v, %d", got, n, err, want, values)
		}
	})
}

// Callers hold contexts across upgrades.
const sampleContext = "AZKTAc0BLAKTzwECAwQFBgcIBwASuSz1Sakcdxmu_s4"

func TestContextIsPinned(t *testing.T) {
	if got := NewSigner([]byte("secret")).Context(7, "k", sample().Clock, 1); got != sampleContext {
		t.Errorf("got %s", got)
	}
}

func TestSignerKeepsItsOwnSecret(t *testing.T) {
	secret := []byte("secret")
	signer := NewSigner(secret)
	clear(secret)
	if _, _, err := signer.Clock(7, "k", sampleContext); err != nil {
		t.Error(err)
	}
}

func TestOtherContextsAreRefused(t *testing.T) {
	signer, clock := NewSigner([]byte("secret")), sample().Clock
	encode := base64.RawURLEncoding.EncodeToString
	raw, err := base64.RawURLEncoding.DecodeString(sampleContext)
	if err != nil {
		t.Fatal(err)
	}
	contexts := []string{
		signer.Context(8, "k", clock, 1),
		signer.Context(7, "l", clock, 1),
		signer.Context(7, "", clock, 1),
		NewSigner([]byte("another")).Context(7, "k", clock, 1),
		encode(slices.Concat(Clock{{1, 999, 0}}.Append(raw[:1:1]), raw[len(raw)-macSize:])),
		sampleContext + "AA",
		"not a context",
	}
	for n := range sampleContext {
		contexts = append(contexts, sampleContext[:n])
	}
	for bit := range 8 * len(raw) {
		flipped := slices.Clone(raw)
		flipped[bit/8] ^= 1 << (bit % 8)
		contexts = append(contexts, encode(flipped))
	}
	for _, context := range contexts {
		if got, _, err := signer.Clock(7, "k", context); !errors.Is(err, ErrContext) || got != nil {
			t.Errorf("%q: got %v, %v", context, got, err)
		}
	}
}

func FuzzSignerClock(f *testing.F) {
	signer := NewSigner([]byte("secret"))
	f.Add(uint32(7), "k", sampleContext)
	f.Add(uint32(0), "", "AQ")
	f.Fuzz(func(t *testing.T, bucket uint32, key, context string) {
		got, _, err := signer.Clock(bucket, key, context)
		if !errors.Is(err, ErrContext) && (bucket != 7 || key != "k" || !slices.Equal(got, sample().Clock)) {
			t.Fatalf("a context that was never issued gave %v, %v", got, err)
		}
	})
}
