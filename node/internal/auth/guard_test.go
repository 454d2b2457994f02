package auth

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"

	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/grant"
)

// A rig is a guard whose member learns of a token only by a refresh.
type rig struct {
	*Guard
	agreed, known sync.Map
	refreshes     atomic.Int64
	cutOff        atomic.Bool
}

func newRig() *rig {
	r := &rig{Guard: New(trust.NewKeys())}
	r.Open(Member{
		Grant: func(hash string) *grant.Grant {
			found, _ := r.known.Load(hash)
			g, _ := found.(*grant.Grant)
			return g
		},
		Refresh: func(ctx context.Context) *wire.Failure {
			if r.refreshes.Add(1); r.cutOff.Load() {
				<-ctx.Done()
				return wire.Fail(wire.Code_UNAVAILABLE, "no majority")
			}
			for hash, g := range r.agreed.Range {
				r.known.Store(hash, g)
			}
			time.Sleep(5 * time.Millisecond)
			return nil
		},
		NowMs: func() int64 { return time.Now().UnixMilli() },
	})
	return r
}

func (r *rig) create(g grant.Grant) (header string) {
	token := r.keys.NewToken()
	r.agreed.Store(token.Hash(), &g)
	return "Bearer " + token.Reveal()
}

func (r *rig) pass(t testing.TB, g grant.Grant) Pass {
	p, f := r.Admit(t.Context(), r.create(g))
	if f != nil {
		t.Fatal(f)
	}
	return p
}

func TestAFloodOfBadTokensSharesRefreshesAndKeepsNoFreshOneOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newRig(), time.Now()
		var wg sync.WaitGroup
		for i := range 300 {
			wg.Go(func() {
				time.Sleep(time.Duration(i) * 3 * time.Millisecond)
				if i%7 == 0 {
					if _, f := r.Admit(t.Context(), r.create(grant.Grant{Rights: grant.Read})); f != nil {
						t.Errorf("a fresh token: %v", f)
					}
				} else if _, f := r.Admit(t.Context(), "Bearer "+r.keys.NewToken().Reveal()); !f.GetUnauthenticated() {
					t.Errorf("a bad token: %v", f)
				}
			})
		}
		wg.Wait()
		if n, most := r.refreshes.Load(), int64(time.Since(began)/roundPause)+1; n > most || most > 12 {
			t.Errorf("%d refreshes in %v", n, time.Since(began))
		}
		before := r.refreshes.Load()
		for _, header := range []string{"", "Basic eDp5", "Bearer", "Bearer shoal_token_abc"} {
			if _, f := r.Admit(t.Context(), header); !f.GetUnauthenticated() || r.refreshes.Load() != before {
				t.Errorf("the header %q gave %v, or caused a refresh", header, f)
			}
		}
	})
}

func TestACutOffMemberTakesTheTokensThatItKnowsAndJudgesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		known := r.pass(t, grant.Grant{Rights: grant.Read})
		r.cutOff.Store(true)
		if _, f := r.Resume(t.Context(), r.Session(known)); f != nil {
			t.Error(f)
		}
		if _, f := r.Admit(t.Context(), r.create(grant.Grant{Rights: grant.Read})); f.GetCode() != wire.Code_UNAVAILABLE {
			t.Errorf("a token that it has not heard of gave %v", f)
		}
	})
}

func TestTheRateIsKeptAndTheAdviceIsRight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		p, need := r.pass(t, grant.Grant{Name: "app", Rights: grant.Read, Rate: 30}), grant.OnKeys(grant.Read, "", nil)
		for range 100 { // what is denied is not counted
			_ = p.Spend(grant.OnCluster(grant.Admin))
		}
		taken, refused := 0, uint64(0)
		for end := time.Now().Add(10 * time.Second); time.Now().Before(end); taken++ {
			if f := p.Spend(need); f != nil {
				if refused++; f.Code != wire.Code_QUOTA || !strings.Contains(f.Message, "rate of 30 a second") {
					t.Fatal(f)
				}
				if time.Sleep(time.Duration(f.RetryAfterMs) * time.Millisecond); p.Spend(need) != nil {
					t.Fatalf("refused again after %d ms", f.RetryAfterMs)
				}
			}
		}
		var status wire.MemberStatus
		r.Report(&status)
		if use := status.Tokens[0]; taken < 329 || taken > 331 || use.Used < 29 || use.Used > 31 || use.Throttled != refused || use.Rate != 30 {
			t.Errorf("%d taken and %d refused; reported as %v", taken, refused, use)
		}
		time.Sleep(2 * time.Second)
		status.Reset()
		if r.Report(&status); status.Tokens[0].Used != 0 {
			t.Errorf("an idle token is reported as %v", status.Tokens)
		}
	})
}

func TestASessionCannotBeAlteredAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		reader, admin := r.pass(t, grant.Grant{Rights: grant.Read}), r.pass(t, grant.Grant{Rights: grant.Admin})
		session := r.Session(reader)
		parts := strings.Split(session, ".")
		for _, forged := range []string{
			"", admin.hash, admin.hash + "." + parts[1] + "." + parts[2], parts[0] + ".9" + parts[1] + "." + parts[2], session + ".", newRig().Session(admin),
		} {
			if _, f := r.Resume(t.Context(), forged); !f.GetUnauthenticated() {
				t.Errorf("the session %q gave %v", forged, f)
			}
		}
		time.Sleep(SessionLifetime - time.Second)
		if p, f := r.Resume(t.Context(), session); f != nil || p != reader {
			t.Errorf("just before its end: %v", f)
		}
		time.Sleep(time.Second)
		if _, f := r.Resume(t.Context(), session); !f.GetUnauthenticated() {
			t.Errorf("at its end: %v", f)
		}
	})
}

func TestALongCallEndsWithItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, end := newRig(), time.Now().Add(time.Minute)
		ctx, stop := r.pass(t, grant.Grant{Rights: grant.Read, ExpiresMs: end.UnixMilli()}).Watch(t.Context())
		defer stop()
		<-ctx.Done()
		if f, _ := errors.AsType[*wire.Failure](context.Cause(ctx)); !f.GetUnauthenticated() || time.Since(end) < 0 || time.Since(end) > watchPause {
			t.Errorf("it ended %v after the token, with %v", time.Since(end), f)
		}
	})
}

func TestWhatHasNoRuleIsRefusedEvenToAnAdmin(t *testing.T) {
	r := newRig()
	ctx := peer.NewContext(t.Context(), &peer.Peer{AuthInfo: trust.Visitor{TLS: true, Certified: true, Role: trust.Operator}})
	if _, _, f := r.enter(ctx, "/shoal.v1.Admin/Later"); f.GetCode() != wire.Code_DENIED {
		t.Errorf("a gRPC method gave %v", f)
	}
	if need, _ := needOf(wire.MethodIncr+20, nil); r.pass(t, grant.Grant{Rights: grant.Admin}).Spend(need) == nil {
		t.Error("a method of the link passed")
	}
	if p := PassOf(t.Context()); p.Spend(grant.Anyone()) == nil || p.Sees("default") || p.Buckets([]*wire.Bucket{{}}) != nil {
		t.Error("the zero pass allows something")
	}
}

func BenchmarkCheckOfAPut(b *testing.B) {
	p := newRig().pass(b, grant.Grant{Rights: grant.Write, Buckets: []string{"default"}, Prefix: []byte("k"), Rate: 1e9, ExpiresMs: 1 << 60})
	q := &wire.PutRequest{Bucket: "default", Key: []byte("key/000001"), Value: make([]byte, 100)}
	body := wire.Append(nil, q, q.SizeVT())
	b.ReportAllocs()
	for b.Loop() {
		if need, _ := needOf(wire.MethodPut, body); p.Spend(need) != nil {
			b.Fatal("refused")
		}
	}
}

func TestOnlyAFewStrangersAtATimeGetAsFarAsSendingARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		known := r.create(grant.Grant{Rights: grant.Read})
		if _, f := r.Admit(t.Context(), known); f != nil {
			t.Fatal(f)
		}
		begin := func(ctx context.Context, header string) (context.Context, error) {
			return r.tap(ctx, &tap.Info{Header: metadata.Pairs("authorization", header)})
		}
		calls, end := context.WithCancel(t.Context())
		first, _ := begin(calls, r.create(grant.Grant{Rights: grant.Read}))
		for i := 1; i <= maxStrangers; i++ {
			if _, err := begin(calls, "Bearer nonsense"); (err != nil) != (i == maxStrangers) {
				t.Errorf("stranger %d got %v", i+1, err)
			}
		}
		if _, err := begin(calls, known); err != nil {
			t.Errorf("a known token got %v", err)
		}
		if welcome(first); r.strangers.Load() != maxStrangers-1 {
			t.Errorf("a call that was let in keeps its place")
		}
		end()
		if synctest.Wait(); r.strangers.Load() != 0 {
			t.Errorf("%d places are taken after all calls have ended", r.strangers.Load())
		}
	})
}
