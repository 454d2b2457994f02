package node_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/node"
)

func wantDenied(t *testing.T, err error, words ...string) {
	t.Helper()
	if wantWords(t, err, words...); !errors.Is(err, client.ErrDenied) || errors.Is(err, client.ErrIndeterminate) {
		t.Errorf("want ErrDenied, got: %v", err)
	}
}

func TestAMismatchIsNamedAtOnce(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		plainConfig := s.config("plain", "127.0.0.9")
		k, plain, stranger := s.keyed(1, 1), start(t, plainConfig), trust.NewKeys()
		s.form(plain)
		secured, wrongKey, began := k.nodes[0].Addr(), saveKeys(t, stranger), time.Now()
		for _, c := range []struct {
			addr, keyFile, token, want string
		}{
			{secured, "", "", "takes only TLS"},
			{secured, wrongKey, "", "the key file is not this cluster's: it is for key " + stranger.IDs()[0] + ", and the server uses key " + k.keys.IDs()[0]},
			{secured, "", stranger.NewToken().Reveal(), "the token is not this cluster's"},
			{secured, "", k.keys.NewToken().Reveal(), "revoked, or is not this cluster's"},
			{plain.Addr(), k.keyFile, "", "does not speak TLS"},
			{plain.Addr(), "", k.keys.NewToken().Reveal(), "does not speak TLS"},
		} {
			caller := s.dial(c.addr, client.KeyFile(c.keyFile), client.Token(c.token))
			wantDenied(t, caller.Bucket("").Put(t.Context(), "k", nil), c.want)
			wantDenied(t, caller.Wait(t.Context()), c.want)
			if c.token == "" {
				wantDenied(t, errorOf(node.Init(t.Context(), []string{c.addr}, node.InitOptions{Network: s.desk, KeyFile: c.keyFile})), c.want)
			}
		}
		if took := time.Since(began); took > time.Second {
			t.Errorf("the refusals took %v", took)
		}
		wantWords(t, errorOf(s.dial(plain.Addr()).CreateToken(t.Context(), "t", client.TokenConfig{})), "the cluster has no key")

		// A restart with the key ends the mismatch, and keeps the data.
		must(t, s.bucket(plain).Put(t.Context(), "k", []byte("kept")))
		must(t, plain.Close())
		plainConfig.KeyFile = k.keyFile
		wantValue(t, s.dial(start(t, plainConfig).Addr(), client.KeyFile(k.keyFile)).Bucket(""), "k", "kept")
	})
}

// A logBook is a log that a test may read while nodes write it.
type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBook) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(b)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBook) keep(_ int, c *node.Config) {
	c.Logger = slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func TestOnlyTheKeyJoinsAndNoSecretIsKept(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		var log logBook
		k := s.keyed(1, 1, log.keep)
		token := k.token("app", client.TokenConfig{}, client.MayAdminister)
		for i, keyFile := range []string{k.keyFile, saveKeys(t, trust.NewKeys()), ""} {
			c := s.config(fmt.Sprint("joiner", i), fmt.Sprint("127.0.0.", 5+i))
			c.KeyFile, c.Join = keyFile, []string{k.nodes[0].Addr()}
			log.keep(i, &c)
			start(t, c)
		}
		time.Sleep(3 * time.Second)
		status, err := k.root.Status(t.Context())
		if must(t, err); len(status.Members) != 2 || status.Members[1].Name != "joiner0" || !status.AllUp {
			t.Errorf("the members are %v", status.Members)
		}
		wantWords(t, errors.New(log.String()), "the key file is not this cluster's", "takes only TLS", "created a token")

		config, err := os.ReadFile(filepath.Join(k.configs[0].Dir, "config"))
		must(t, err)
		errs := errors.Join(
			errorOf(k.root.RevokeToken(t.Context(), token)),
			errorOf(k.root.CreateToken(t.Context(), token, client.TokenConfig{})),
			errorOf(client.Dial(t.Context(), token)),
			errorOf(client.Dial(t.Context(), "a:1", client.Token(token[:60]))),
			errorOf(client.Dial(t.Context(), "a:1", client.KeyFile(token))),
		)
		if kept := fmt.Sprint(log.String(), string(config), status, errs); trust.Redact(kept) != kept || strings.Contains(kept, token[12:36]) {
			t.Errorf("a secret is in:\n%s", kept)
		}

		must(t, k.nodes[0].Close())
		keyless := s.moved(k.configs[0], "127.0.0.20")
		keyless.KeyFile = ""
		wantWords(t, startError(t, keyless), "has tokens", "--key-file")
	})
}

func TestATokenEndsOnOpenStreamsByTheClustersTime(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		// c's clock is decades behind.
		k := s.keyed(3, 3, func(i int, c *node.Config) {
			if i == 2 {
				c.Now = func() time.Time { return time.Now().AddDate(-25, 0, 0) }
			}
		})
		brief := k.token("brief", client.TokenConfig{Expires: time.Now().Add(3 * time.Second)}, client.MayWrite)
		doomed := k.token("doomed", client.TokenConfig{}, client.MayWrite)
		var briefs, dooms []*client.Client
		for i := range k.nodes {
			briefs, dooms = append(briefs, k.at(i, brief)), append(dooms, k.at(i, doomed))
		}
		put := func(c *client.Client) error { return c.Bucket("").Put(t.Context(), "k", nil, client.All) }
		for _, c := range slices.Concat(briefs, dooms) {
			must(t, put(c))
		}
		done, err := k.root.RevokeToken(t.Context(), "doomed")
		if must(t, err); done.Unconfirmed != nil {
			t.Errorf("not confirmed by %v", done.Unconfirmed)
		}
		for _, c := range dooms {
			wantDenied(t, put(c), "revoked")
			wantDenied(t, c.Ping(t.Context()), "revoked")
		}
		k.token("doomed", client.TokenConfig{}, client.MayWrite) // the name does not bring it back
		time.Sleep(3 * time.Second)
		for i := range k.nodes {
			wantDenied(t, put(briefs[i]), `"brief" expired`)
			wantDenied(t, put(dooms[i]), "revoked")
		}
	})
}

func TestAMemberThatWasCutOffCatchesUpWithTokens(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		k := s.keyed(3, 3)
		old := k.at(2, k.token("old", client.TokenConfig{}, client.MayWrite)).Bucket("").With(client.One)
		must(t, old.Put(t.Context(), "k", nil))
		k.cutOff(2)
		fresh := k.token("fresh", client.TokenConfig{}, client.MayWrite)
		if done, err := k.root.RevokeToken(t.Context(), "old"); err != nil || !slices.Equal(done.Unconfirmed, []string{"c"}) {
			t.Errorf("the revocation gave %v, %v", done, err)
		}
		if err := k.at(2, fresh).Ping(t.Context()); !errors.Is(err, client.ErrUnavailable) {
			t.Errorf("a fresh token on the far side gave %v", err)
		}
		s.network.Heal()
		must(t, k.at(2, fresh).Bucket("").Put(t.Context(), "k", nil, client.One))
		wantDenied(t, old.Put(t.Context(), "k", nil), "revoked")
	})
}

func TestScopeAndRateHoldWhereARequestComesIn(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		ctx, k := t.Context(), s.keyed(2, 1) // so half of the requests are forwarded
		for _, name := range []string{"carts", "hidden"} {
			must(t, k.root.CreateBucket(ctx, name, client.BucketConfig{}))
		}
		for _, key := range []string{"amy/1", "bob/1"} {
			must(t, k.root.Bucket("carts").Put(ctx, key, []byte("secret")))
		}
		c := k.at(0, k.token("ann", client.TokenConfig{Buckets: []string{"carts", "later"}, Prefix: "ann/", Rate: 20}, client.MayRead, client.MayWrite))
		b := c.Bucket("carts")
		for i := range 20 {
			wantDenied(t, b.Put(ctx, fmt.Sprint("bob/", i), nil), `start with "ann/"`)
			must(t, b.Put(ctx, fmt.Sprint("ann/", i), nil))
		}
		var err error
		for i := 0; err == nil && i < 20; i++ {
			err = b.Put(ctx, "ann/more", nil)
		}
		if wantWords(t, err, "rate of 20 a second", "retry in"); !errors.Is(err, client.ErrQuota) || client.RetryAfter(err) <= 0 {
			t.Errorf("past the rate: %v", err)
		}

		rows := map[string][]byte{}
		for i := range 60 {
			rows[fmt.Sprint("ann/", i)] = nil
		}
		began := time.Now()
		must(t, b.PutMany(ctx, maps.All(rows)))
		for _, err := range b.ReadMany(ctx, maps.Keys(rows)) {
			must(t, err)
		}
		if took := time.Since(began); took < 5*time.Second || took > 8*time.Second {
			t.Errorf("120 requests took %v", took)
		}
		list, err := k.root.Tokens(ctx)
		if must(t, err); list.Tokens[0].Used < 10 || list.Tokens[0].Used > 30 || list.Tokens[0].Throttled == 0 {
			t.Errorf("the use is %v", list.Tokens[0])
		}
		for range 30 {
			for e, err := range b.ScanAfter(ctx, "ann/", "a") {
				if must(t, err); !strings.HasPrefix(e.Key, "ann/") {
					t.Fatalf("the scan gave %q", e.Key)
				}
			}
		}

		time.Sleep(time.Second)
		must(t, c.EnsureBucket(ctx, "carts", client.BucketConfig{}))
		wantDenied(t, c.EnsureBucket(ctx, "later", client.BucketConfig{}), "needs admin")
		wantDenied(t, c.EnsureBucket(ctx, "hidden", client.BucketConfig{}), "only for bucket carts, later")
		if seen, err := c.Buckets(ctx); err != nil || len(seen) != 1 || seen[0].Name != "carts" || seen[0].Keys != 0 {
			t.Errorf("the token sees %v, %v", seen, err)
		}
	})
}

func TestRotationFailsNoRequest(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		k := s.keyed(3, 3)
		b := k.client(client.Token(k.token("app", client.TokenConfig{}, client.MayRead, client.MayWrite))).Bucket("")
		var wg sync.WaitGroup
		stop := make(chan struct{})
		defer wg.Wait()
		defer close(stop)
		wg.Go(func() {
			for i := 0; !t.Failed(); i++ {
				select {
				case <-stop:
					return
				case <-time.After(40 * time.Millisecond):
				}
				if err := b.Put(t.Context(), fmt.Sprint(i), []byte("v")); err != nil {
					t.Error(err)
				}
				wantValue(t, b, fmt.Sprint(i), "v")
			}
		})
		first := k.keyFile
		for _, step := range []func(*trust.Keys) (*trust.Keys, error){(*trust.Keys).Add, (*trust.Keys).Use, (*trust.Keys).Remove} {
			var err error
			k.keys, err = step(k.keys)
			must(t, err)
			k.keyFile = saveKeys(t, k.keys)
			operator := k.client(client.KeyFile(k.keyFile))
			for i := range k.nodes {
				must(t, k.nodes[i].Shutdown(t.Context()))
				k.configs[i].KeyFile = k.keyFile
				k.nodes[i] = start(t, k.configs[i])
				must(t, operator.Wait(within(t, time.Minute)))
				status, err := operator.Status(t.Context())
				if must(t, err); strings.Contains(fmt.Sprint(status.Problems), "key files differ") != (i < 2) {
					t.Errorf("after %d restarts the problems are %q", i+1, status.Problems)
				}
			}
		}
		wantDenied(t, k.client(client.KeyFile(first)).Ping(t.Context()), "no longer")
		wantDenied(t, errorOf(node.Init(t.Context(), addrsOf(k.nodes), node.InitOptions{Network: s.desk, KeyFile: first})), "no longer")
	})
}
